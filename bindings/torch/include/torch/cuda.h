// Questions about NVIDIA GPUs.
#pragma once

#include <cstdint>

#include "ATen/Context.h"

namespace torch::cuda {

using wick::cuda::device_count;
using wick::cuda::is_available;
/// Whether there is a GPU, and cuDNN can be opened.
inline bool cudnn_is_available() { return is_available() && wick::cudnn::version() > 0; }

/// One generator serves all devices. As in LibTorch, these do nothing without a GPU.
inline void manual_seed(uint64_t seed) {
  if (is_available()) wick::manual_seed(seed);
}
inline void manual_seed_all(uint64_t seed) { manual_seed(seed); }

/// Waits for a GPU, which by default is the first.
inline void synchronize(int64_t index = -1) {
  wick::cuda::synchronize({wick::kCUDA, index < 0 ? 0 : static_cast<int>(index)});
}

}  // namespace torch::cuda
