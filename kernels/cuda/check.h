// Turns the status of a call to the CUDA runtime into an Error.
#pragma once

#include <cuda_runtime_api.h>

#include <string>

#include "kernels/context.h"
#include "wick/error.h"

namespace wick::kernels::cuda {

inline void check(cudaError_t status, const char* call) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the host program's next check of its own would find it
  throw Error(std::string(call) + ": " + cudaGetErrorString(status) + " (" + cudaGetErrorName(status) + ")");
}

inline cudaStream_t stream_of(const Context& context) { return static_cast<cudaStream_t>(context.gpu()->stream); }

}  // namespace wick::kernels::cuda

#define WICK_CUDA_CALL(function, ...) ::wick::kernels::cuda::check(function(__VA_ARGS__), #function)
