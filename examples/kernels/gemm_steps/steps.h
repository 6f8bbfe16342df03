// Five ways to compute c = a b for row-major floats, each faster than the one before.
#pragma once

#include "kernels/gemm/gemm.h"

// clang-format off
namespace wick::kernels {
WICK_SIMD_DECLARE(
  void three_loops(const Context& context, const GemmArgs& args);
  void along_rows(const Context& context, const GemmArgs& args);
  void in_vectors(const Context& context, const GemmArgs& args);
  void in_registers(const Context& context, const GemmArgs& args);
  void in_blocks(const Context& context, const GemmArgs& args);
)
}  // namespace wick::kernels
// clang-format on
