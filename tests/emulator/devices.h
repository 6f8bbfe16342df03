// What the doubles of cuBLAS and cuDNN, and the harness, need of the emulated devices.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <functional>

namespace wick::emulator {

// -1 on a thread that has no context yet.
int current_device();
int architecture_of(int which);

// Whether these bytes lie within one allocation of the current device.
bool is_on_device(const void* memory, size_t bytes);

// Whether the current device has that much memory free.
bool has_room(int64_t bytes);

// For the running kernel: the architecture that its code was compiled for, and a fault that breaks its device for good.
int running_architecture();
void trap();

// Queues work on a stream, which must be the current device's. The stream stands still there until it `is_ready`.
cudaError_t enqueue(cudaStream_t handle, std::function<void()> work, std::function<bool()> is_ready = {});

struct Launch {
  const void* kernel;
  const void* argument;
  size_t argument_bytes;
  dim3 grid;
  dim3 block;
  size_t shared_bytes;
  cudaStream_t stream;
};
cudaError_t launch(const Launch& launch, std::function<void()> body);

}  // namespace wick::emulator
