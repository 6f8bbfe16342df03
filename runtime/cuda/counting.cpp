// Counts on a GPU. It stands here so that a build without CUDA does not link the running sum into every program.
#include "runtime/gpu.h"
#include "wick/ops.h"

namespace wick::cuda {

Tensor count_up(Device device, int64_t count) {
  return cumsum(ones(count, TensorOptions(device).dtype(kInt64)), 0) - 1;
}

}  // namespace wick::cuda
