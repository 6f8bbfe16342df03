// Rounds with vectors: the search with a row in each lane, and Q8_0 in one pass.
#include "kernels/quantized/rounding_search.h"
#include "kernels/simd/vec.h"

namespace wick::kernels::WICK_ISA {
namespace {

bool round_quickly(Input values, int64_t blocks, uint8_t* to) {
  constexpr int kVectors = kStep / kLanes;
  Vec flaws(0);  // becomes NaN unless all is finite
  with_known_dtype(values, [&](Input from) {
    for (int64_t b = 0; b < blocks; ++b, to += Q8_0::kBytes) {
      Vec x[kVectors];
      Vec largest(0);
      Vec zeros(0);
      WICK_UNROLL
      for (int i = 0; i < kVectors; ++i) {
        x[i] = load(from, b * kStep + i * kLanes);
        largest = max(largest, abs(x[i]));
        zeros = zeros * x[i];
      }
      const float scale = max_lanes(largest) / 127;
      flaws += zeros + Vec(scale <= kLargestHalf ? 0 : kInfinity);
      uint16_t halves[kLanes];
      store_float16(halves, Vec(scale));
      std::memcpy(to, halves, 2);
      // A subnormal float16 is too coarse to take the largest value to 127.
      const Vec inverse = scale >= 0x1p-14F ? Vec(1) / load_float16(halves) : Vec(scale > 0x1p-25F ? 1 / scale : 0);
      WICK_UNROLL
      for (int i = 0; i < kVectors; ++i) store_bytes(to + 2 + i * kLanes, to_integer(x[i] * inverse) & Bits(255U));
    }
  });
  return sum_lanes(flaws) == 0;
}

}  // namespace

bool round_task(const RoundingJob& job, int64_t first, int64_t count, float* scratch) {
  if (job.is_quick) return round_quickly(job.values + first * kStep, count, job.blocks + first * Q8_0::kBytes);
  return rounding::Search<Vec>(job, scratch).round(first, count);
}

}  // namespace wick::kernels::WICK_ISA
