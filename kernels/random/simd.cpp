// The SIMD random fill. It draws the same bits as the reference.
#include "kernels/random/random.h"
#include "kernels/random/threefry.h"
#include "kernels/simd/math.h"

namespace wick::kernels::WICK_ISA {
namespace {

WICK_INLINE Vec fraction(Bits bits, unsigned count) {
  return to_float(bits >> (32 - count)) * Vec(1.0 / (1U << count));
}

// cos(2 pi u) = sin(x) for x = 2 pi (|u - 1/2| - 1/4), which is small enough for the Taylor series.
WICK_INLINE Vec cos_of_turns(Vec u) {
  const Vec x = Vec(kTwoPi) * (abs(u - Vec(0.5)) - Vec(0.25));
  return x * polynomial(x * x, 1.0, -1.0 / 6, 1.0 / 120, -1.0 / 5040, 1.0 / 362880, -1.0 / 39916800);
}

// As round_down() in random.h. The exponent's bits alone are the power of two at or below the value's magnitude.
WICK_INLINE Vec rounded_down(Vec value, DType dtype) {
  const Vec power = as_float(as_bits(value) & Bits(0x7f800000U));
  const Vec step = max(power * Vec(2.0 / (1U << uniform_bits(dtype))), Vec(least_spacing(dtype)));
  return floor(value / step) * step;
}

WICK_INLINE Vec uniform(const RandomArgs& args, Bits bits) {
  const DType dtype = args.out.dtype;
  const Vec value = fma(fraction(bits, uniform_bits(dtype)), Vec(args.scale), Vec(args.offset));
  return min(max(dtype == kFloat32 ? value : rounded_down(value, dtype), Vec(args.least)), Vec(args.most));
}

WICK_INLINE Vec normal(const RandomArgs& args, Bits high, Bits low) {
  const Vec value = sqrt(Vec(-2) * log(Vec(1) - fraction(high, 24))) * cos_of_turns(fraction(low, 24));
  return fma(value, Vec(args.scale), Vec(args.offset));
}

}  // namespace

void random_fill(const Context& context, const RandomArgs& args) {
  context.parallel_ranges(args.count, kTaskElements, [&](int64_t begin, int64_t end) {
    for_each_vector(end - begin, [args, begin](int64_t i, int64_t n) {
      const auto index = static_cast<uint64_t>(begin + i);  // a multiple of kLanes, so the lanes carry nothing over
      Bits low = Bits(static_cast<uint32_t>(index)) + lane_numbers();
      Bits high(static_cast<uint32_t>(index >> 32U));
      threefry(args.key, low, high);
      const Vec value = args.distribution == Distribution::kUniform ? uniform(args, high) : normal(args, high, low);
      store(args.out, begin + i, value, n);
    });
  });
}

}  // namespace wick::kernels::WICK_ISA
