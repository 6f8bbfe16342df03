// What the files of the CUDA runtime share.
#pragma once

#include <vector>

#include "kernels/cuda/check.h"
#include "runtime/gpu.h"

namespace wick::cuda {

// The GPU that wick has used last, or else the first.
Device device_in_use();
// All that it has used. Asking does not touch the driver.
std::vector<Device> used_devices();

// Makes a device the thread's current one. If the thread had another, that comes back when this is destroyed.
class DeviceGuard {
 public:
  explicit DeviceGuard(Device device);
  ~DeviceGuard();
  DeviceGuard(const DeviceGuard&) = delete;
  DeviceGuard& operator=(const DeviceGuard&) = delete;

 private:
  int previous_;
};

// To call after each wait: throws if guard_indices() has found an index out of range since the last time.
void report_faults(Device device);

// Keeps pinned memory from reuse until the work that `stream` has when it is released is done.
void record_pinned_use(void* memory, const Stream& stream);

}  // namespace wick::cuda
