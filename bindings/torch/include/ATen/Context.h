// Which back ends there are, and the switches of cuDNN and cuBLAS.
#pragma once

#include "ATen/CPUGeneratorImpl.h"
#include "wick/cuda.h"
#include "wick/system.h"

namespace at {

/// Whether a back end can be used. wick has none for MPS or XPU.
inline bool hasCUDA() { return wick::cuda::is_available(); }
inline bool hasMPS() { return false; }
inline bool hasXPU() { return false; }

/// wick's process-wide settings.
class Context {
 public:
  bool hasCUDA() const { return at::hasCUDA(); }
  bool hasMPS() const { return at::hasMPS(); }
  bool hasXPU() const { return at::hasXPU(); }
  const Generator& defaultGenerator(Device device) const {
    wick::check_available(device);
    return detail::getDefaultCPUGenerator();
  }

  bool benchmarkCuDNN() const { return wick::cudnn::benchmark(); }
  void setBenchmarkCuDNN(bool enabled) { wick::cudnn::set_benchmark(enabled); }
  bool deterministicCuDNN() const { return wick::cudnn::deterministic(); }
  void setDeterministicCuDNN(bool enabled) { wick::cudnn::set_deterministic(enabled); }
  /// These two are one switch in wick.
  void setAllowTF32CuBLAS(bool allowed) { wick::cuda::set_allow_tf32(allowed); }
  void setAllowTF32CuDNN(bool allowed) { wick::cuda::set_allow_tf32(allowed); }
};

/// The holder of the switches, which apply to the whole process.
inline Context& globalContext() {
  static Context context;
  return context;
}

}  // namespace at
