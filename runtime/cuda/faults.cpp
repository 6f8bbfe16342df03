// Checks indices on a GPU without waiting for it. A kernel notes the first bad one, and the next wait reports it.
#include <algorithm>
#include <atomic>
#include <mutex>
#include <vector>

#include "kernels/index/index.h"
#include "runtime/cuda/device.h"
#include "runtime/fail.h"
#include "runtime/tensor_impl.h"
#include "wick/factories.h"

namespace wick::cuda {
namespace {

using kernels::cuda::IndexFault;

// One for each device, in pinned memory, or null until indices have been checked.
std::atomic<IndexFault*> faults = nullptr;
std::mutex mutex;
std::vector<std::string> op_names;

int64_t number_of(const char* op) {
  const std::lock_guard lock(mutex);
  const int64_t number = std::find(op_names.begin(), op_names.end(), op) - op_names.begin();
  if (number == std::ssize(op_names)) op_names.emplace_back(op);
  return number;
}

IndexFault* fault_of(Device device) {
  static std::once_flag made;
  std::call_once(made, [] {
    auto* all = static_cast<IndexFault*>(allocate_pinned(device_count() * static_cast<int64_t>(sizeof(IndexFault))));
    std::fill_n(all, device_count(), IndexFault{});
    faults = all;
  });
  return faults + device.index();
}

}  // namespace

Tensor guard_indices(const char* op, const Tensor& indices, int64_t size, std::optional<int64_t> ignored) {
  Tensor safe = empty(indices.sizes(), indices.options().dtype(kInt64));
  kernels::cuda::guard_indices(GpuContext(indices.device()),
                               {indices.numel(), input(indices), size, ignored.has_value(), ignored.value_or(0),
                                number_of(op), safe.data_ptr<int64_t>(), fault_of(indices.device())});
  return safe;
}

void report_faults(Device device) {
  if (faults == nullptr) return;
  IndexFault& shared = faults[device.index()];
  const std::lock_guard lock(mutex);
  if (std::atomic_ref(shared.complete).load() == 0) return;
  const IndexFault fault = shared;
  std::atomic_ref(shared.complete).store(0);
  std::atomic_ref(shared.claimed).store(0);
  fail(op_names[fault.op], "index ", fault.index, " is out of range for size ", fault.size, "; ", device,
       " took 0 in its place, so what has been computed since is wrong");
}

}  // namespace wick::cuda
