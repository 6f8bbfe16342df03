// The loops whose speed is a ceiling.
#pragma once

#include <cstdint>

namespace wick::kernels::avx2 {

// Runs independent chains of FMAs and returns the number of operations.
double run_fmas(int64_t rounds);

// Reads `count` floats, a multiple of 1024.
void read_floats(const float* values, int64_t count);

}  // namespace wick::kernels::avx2
