// The pieces of a product that a warp holds for the tensor cores, and how they come from shared memory.
//
// With g = lane / 4 and t = 2 (lane % 4), a lane's registers each hold two neighbours along k:
//   a, 16 x 16:  (g, t)  (g + 8, t)  (g, t + 8)  (g + 8, t + 8)
//   b, 16 x 8:   (t, g)  (t + 8, g)
// and its four sums are (g, t), (g, t + 1), (g + 8, t) and (g + 8, t + 1).
#pragma once

#include "kernels/cuda/values.h"

namespace wick::kernels::cuda {

// The 16-bit values of one copy_async(). Rows in shared memory are longer by as much, which spreads them over the
// banks.
inline constexpr int kChunk = 8;

WICK_DEVICE int row_of_sum(int i) { return lane_number() / 4 + i / 2 * 8; }
WICK_DEVICE int column_of_sum(int i) { return lane_number() % 4 * 2 + i % 2; }

// Rows `first` on of a, and its columns p on, from a tile that is stored [row][p] if AlongK, and else [p][row].
template <bool AlongK>
WICK_DEVICE void load_a(uint32_t (&a)[4], const uint16_t* tile, int stride, int first, int p) {
  const int lane = lane_number();
  const int row = first + lane / 8 % 2 * 8;
  p += lane / 16 * 8;
  load_matrices<!AlongK>(a, AlongK ? tile + (row + lane % 8) * stride + p : tile + (p + lane % 8) * stride + row);
}

// Two neighbouring pieces of b: columns `first` on, from a tile that is stored [column][p] if AlongK.
template <bool AlongK>
WICK_DEVICE void load_b(uint32_t (&b)[4], const uint16_t* tile, int stride, int first, int p) {
  const int lane = lane_number();
  const int column = first + lane / 16 * 8;
  p += lane / 8 % 2 * 8;
  load_matrices<!AlongK>(b, AlongK ? tile + (column + lane % 8) * stride + p : tile + (p + lane % 8) * stride + column);
}

// Adds a times both pieces of b to two neighbouring pieces of the sums.
template <bool BFloat>
WICK_DEVICE void mma_pair(float (*sums)[4], const uint32_t (&a)[4], const uint32_t (&b)[4]) {
  mma<BFloat>(sums[0], a, b[0], b[1]);
  mma<BFloat>(sums[1], a, b[2], b[3]);
}

// Each file has its own, and the driver picks the same compiled form for all kernels of a file.
static __global__ void probe_kernel() {}

// Code for sm_75 has tensor cores for float16 alone, on whichever GPU it runs. So this asks the code of the calling
// file, as it is loaded on the current device.
static inline bool has_tensor_cores(DType dtype) {
  if (dtype == kFloat16) return true;
  cudaFuncAttributes code = {};
  WICK_CUDA_CALL(cudaFuncGetAttributes, &code, reinterpret_cast<const void*>(probe_kernel));
  return code.ptxVersion >= 80;
}

}  // namespace wick::kernels::cuda
