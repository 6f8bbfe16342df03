// Joins the kernels to the thread pool and the allocator, and holds the user's choice of variant.
#include "runtime/cpu_context.h"

#include <atomic>

#include "kernels/kernel.h"
#include "runtime/allocator.h"
#include "runtime/fail.h"
#include "runtime/thread_pool.h"
#include "wick/system.h"

namespace wick {
namespace {

using kernels::Backend;

std::atomic<Backend> preferred_backend = Backend::kAutomatic;

std::vector<Backend> supported_backends() {
  std::vector<Backend> backends;
  for (int i = 0; i < static_cast<int>(Backend::kAutomatic); ++i) {
    if (is_supported(static_cast<Backend>(i))) backends.push_back(static_cast<Backend>(i));
  }
  return backends;
}

}  // namespace

CpuContext::CpuContext() : workers_(get_num_threads()) {}

void CpuContext::run(int64_t count, kernels::Job job) const { run_in_pool(count, workers_, job); }

void* CpuContext::allocate(int64_t bytes) const { return cpu_allocator().allocate(bytes); }

void CpuContext::release(void* memory) const noexcept { cpu_allocator().release(memory); }

Backend CpuContext::preferred() const { return preferred_backend; }

std::vector<std::string> kernel_variants() {
  std::vector<std::string> names;
  for (const Backend backend : supported_backends()) names.emplace_back(to_string(backend));
  return names;
}

void set_kernel_variant(std::string_view name) {
  Backend chosen = Backend::kAutomatic;
  std::string known;
  for (const Backend backend : supported_backends()) {
    if (name == to_string(backend)) chosen = backend;
    known += concat(known.empty() ? "" : ", ", to_string(backend));
  }
  if (chosen == Backend::kAutomatic && !name.empty()) {
    fail("set_kernel_variant", "this machine has no variant '", name, "', only ", known);
  }
  preferred_backend = chosen;
}

}  // namespace wick
