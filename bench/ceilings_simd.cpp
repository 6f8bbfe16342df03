// The loops that do nothing but multiply and add, or nothing but read.
#include "bench/ceilings_simd.h"

#include "kernels/simd/vec.h"

namespace wick::kernels::WICK_ISA {
namespace {

// The optimizer can neither know what is read from a volatile nor drop what is written to it.
thread_local volatile float opaque = 0;

double run_fmas(int64_t rounds) {
  constexpr int kChains = 12;
  const Vec factor(opaque);
  Vec sums[kChains];
  for (Vec& sum : sums) sum = Vec(opaque);
  for (int64_t round = 0; round < rounds; ++round) {
#pragma GCC unroll 12
    for (Vec& sum : sums) sum = fma(factor, factor, sum);
  }
  Vec total(0);
  for (const Vec sum : sums) total += sum;
  opaque = sum_lanes(total);
  return static_cast<double>(2 * kLanes * kChains * rounds);
}

void read_floats(const float* values, int64_t count) {
  constexpr int kStreams = 4;  // several keep more cache lines in flight than one
  const int64_t length = count / kStreams;
  Vec sums[kStreams] = {};
  for (int64_t i = 0; i < length; i += 2 * kLanes) {
    for (int j = 0; j < kStreams; ++j)
      sums[j] += load(values + j * length + i) + load(values + j * length + i + kLanes);
  }
  opaque = sum_lanes(sums[0] + sums[1] + sums[2] + sums[3]);
}

}  // namespace

constinit const CeilingLoops ceiling_loops = {run_fmas, read_floats};

}  // namespace wick::kernels::WICK_ISA
