// Joins the kernels to the thread pool and the allocator, and holds the user's choice of variant.
#include "runtime/cpu_context.h"

#include <atomic>

#include "kernels/kernel.h"
#include "runtime/allocator.h"
#include "runtime/fail.h"
#include "runtime/gpu.h"
#include "runtime/thread_pool.h"
#include "wick/system.h"

namespace wick {
namespace {

using kernels::Backend;

std::atomic<Backend> chosen_backend = Backend::kAutomatic;

std::vector<Backend> backends_of(const kernels::Context& context) {
  std::vector<Backend> backends;
  for (int i = 0; i < static_cast<int>(Backend::kAutomatic); ++i) {
    if (context.supports(static_cast<Backend>(i))) backends.push_back(static_cast<Backend>(i));
  }
  return backends;
}

Backend backend_named(std::string_view name) {
  for (int i = 0; i < static_cast<int>(Backend::kAutomatic); ++i) {
    const auto backend = static_cast<Backend>(i);
    if (name != to_string(backend)) continue;
    if (is_supported(backend) || (cuda::is_available() && cuda::GpuContext(kCUDA).supports(backend))) return backend;
  }
  std::string known;
  for (const Device device : {kCPU, kCUDA}) {
    if (device.is_cuda() && !cuda::is_available()) continue;
    for (const std::string& one : kernel_variants(device)) known += concat(known.empty() ? "" : ", ", one);
  }
  fail("set_kernel_variant", "this machine has no variant '", name, "', only ", known);
}

}  // namespace

CpuContext::CpuContext() : workers_(get_num_threads()) {}

void CpuContext::run(int64_t count, kernels::Job job) const { run_in_pool(count, workers_, job); }

void* CpuContext::allocate(int64_t bytes) const { return cpu_allocator().allocate(bytes); }

void CpuContext::release(void* memory) const noexcept { cpu_allocator().release(memory); }

Backend CpuContext::preferred() const { return chosen_backend; }

bool CpuContext::supports(Backend backend) const { return is_supported(backend); }

Backend preferred_backend() { return chosen_backend; }

std::vector<std::string> kernel_variants(Device device) {
  std::vector<std::string> names;
  for (const Backend backend : device.is_cuda() ? backends_of(cuda::GpuContext(device)) : backends_of(CpuContext())) {
    names.emplace_back(to_string(backend));
  }
  return names;
}

void set_kernel_variant(std::string_view name) {
  chosen_backend = name.empty() ? Backend::kAutomatic : backend_named(name);
}

}  // namespace wick
