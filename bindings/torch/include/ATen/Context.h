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
  /// wick has one switch, which is on while both of these are. At first only cuDNN's is, as in LibTorch.
  void setAllowTF32CuBLAS(bool allowed) { allow_tf32(allowed, cudnn_tf32_); }
  void setAllowTF32CuDNN(bool allowed) { allow_tf32(cublas_tf32_, allowed); }

 private:
  void allow_tf32(bool cublas, bool cudnn) {
    cublas_tf32_ = cublas;
    cudnn_tf32_ = cudnn;
    wick::cuda::set_allow_tf32(cublas && cudnn);
  }

  bool cublas_tf32_ = false;
  bool cudnn_tf32_ = true;
};

/// The holder of the switches, which apply to the whole process.
inline Context& globalContext() {
  static Context context;
  return context;
}

}  // namespace at
