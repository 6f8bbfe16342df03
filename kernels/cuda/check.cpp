// Words the errors of the CUDA runtime.
#include "kernels/cuda/check.h"

#include <atomic>

namespace wick::kernels::cuda {
namespace {

std::atomic<void (*)()> cache_freer = nullptr;

}  // namespace

void check(cudaError_t status, const char* call) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the host program's next check of its own would find it
  const std::string text =
      std::string(call) + ": " + cudaGetErrorString(status) + " (" + cudaGetErrorName(status) + ")";
  if (status == cudaErrorMemoryAllocation) throw OutOfMemory(text);
  const bool lacks_code = status == cudaErrorNoKernelImageForDevice || status == cudaErrorUnsupportedPtxVersion;
  throw Error(lacks_code ? text + "; build wick with this GPU's architecture in CMAKE_CUDA_ARCHITECTURES" : text);
}

void free_cached_memory() {
  if (const auto function = cache_freer.load()) function();
}

void set_cache_freer(void (*function)()) { cache_freer = function; }

}  // namespace wick::kernels::cuda
