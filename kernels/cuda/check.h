// Turns the status of a call to the CUDA runtime into an Error, and asks again where memory was short.
#pragma once

#include <cuda_runtime_api.h>

#include <string>

#include "kernels/context.h"
#include "wick/error.h"

namespace wick::kernels::cuda {

// Throws OutOfMemory or Error, unless it is a success.
void check(cudaError_t status, const char* call);

// Gives the current device's cached memory back to the driver, by the function that the runtime has set.
void free_cached_memory();
void set_cache_freer(void (*function)());

// The driver takes memory of its own at any call: for a stream, an event, or a kernel's code at its first use.
template <class Call>
void call_with_room(const Call& call, const char* name) {
  const cudaError_t status = call();
  if (status != cudaErrorMemoryAllocation) return check(status, name);
  cudaGetLastError();
  free_cached_memory();
  check(call(), name);
}

inline cudaStream_t stream_of(const Context& context) { return static_cast<cudaStream_t>(context.gpu()->stream); }

}  // namespace wick::kernels::cuda

#define WICK_CUDA_CALL(function, ...) \
  ::wick::kernels::cuda::call_with_room([&] { return function(__VA_ARGS__); }, #function)
