// The micro-kernels of the direct packed convolution: windows in any place against panels of the weight.
#pragma once

#include "kernels/packed/packed.h"
#include "kernels/simd/vec.h"

namespace wick::kernels::WICK_ISA::packed {

inline constexpr int64_t kMostVectors = 4;

// The rows of the tile that has so many vectors. They are as many as leave registers for the operands, up to the 8
// whose addresses have registers too.
constexpr int64_t tile_rows(int64_t vectors) {
  if (kLanes == 16) return vectors == 4 ? 6 : 8;
  return vectors == 4 ? 2 : vectors == 1 ? 8 : 12 / vectors;
}

// Some pixels and up to kMostVectors of outputs, over a part of the depth. Step p of pixel i reads
// x[windows[i] + steps[p]].
struct Block {
  const float* x;
  const int64_t* windows;
  const int64_t* steps;
  int64_t pixels;
  int64_t outputs;
  int64_t depth;
  const float* weight;  // at the first output, which starts a panel, and the first step
  int64_t panel_stride;
  const float* next_weight;  // of the block that is likely to follow, for the prefetcher
  const float* bias;         // null after the first part of the depth, when y holds the sums so far
  const PackedEpilogue* epilogue;
  const float* residual;
  float* y;
  int64_t y_stride;
};

void multiply_block(const Block& block);

}  // namespace wick::kernels::WICK_ISA::packed
