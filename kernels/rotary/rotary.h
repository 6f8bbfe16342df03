// Rotary position embeddings. With the opposite angles the kernel is its own gradient.
#pragma once

#include <cstdint>

#include "kernels/kernel.h"

namespace wick::kernels {

// Turns each pair (x[i], x[half + i]) of each head by its token's angle i.
struct RotaryArgs {
  int64_t tokens = 0;
  int64_t heads = 0;
  int64_t half = 0;
  Input x;    // [tokens, heads, 2 half]
  Input cos;  // [tokens, half]; all four are float64 or none is
  Input sin;
  Output y;  // like x, and apart from it
  bool backwards = false;
};

extern const Kernel<RotaryArgs> rotary;

WICK_SIMD_DECLARE(void rotary(const Context& context, const RotaryArgs& args);)

namespace cuda {
void rotary(const Context& context, const RotaryArgs& args);
}  // namespace cuda

}  // namespace wick::kernels
