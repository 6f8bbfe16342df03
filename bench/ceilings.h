// The most that this machine can do on the present number of threads, measured.
#pragma once

#include <cstdint>

namespace wick::bench {

// Floating-point operations per second, or 0 on a CPU for which wick has no SIMD code.
double fma_ceiling();

// Bytes read per second from an array of about this size, and so from the same level of cache. Likewise 0.
double read_ceiling(double bytes);

}  // namespace wick::bench

namespace wick::kernels::avx2 {

// Runs independent chains of FMAs and returns the number of operations.
double run_fmas(int64_t rounds);

// Reads `count` floats, a multiple of 1024.
void read_floats(const float* values, int64_t count);

}  // namespace wick::kernels::avx2
