// The loops whose speed is a ceiling.
#pragma once

#include <cstdint>

#include "kernels/simd/sets.h"

namespace wick::kernels {

struct CeilingLoops {
  // Runs independent chains of FMAs and returns the number of operations.
  double (*run_fmas)(int64_t rounds);
  // Reads `count` floats, a multiple of 1024.
  void (*read_floats)(const float* values, int64_t count);
};

WICK_SIMD_DECLARE(extern const CeilingLoops ceiling_loops;)

}  // namespace wick::kernels
