// The variants of the random fill, and its reference.
#include "kernels/random/random.h"

#include <algorithm>
#include <cmath>

#include "kernels/random/threefry.h"

namespace wick::kernels {
namespace {

// The top `count` bits as a fraction in [0, 1).
double fraction(uint64_t bits, unsigned count) {
  return static_cast<double>(bits >> (64 - count)) / static_cast<double>(uint64_t{1} << count);
}

// The Box-Muller transform of the two halves of `bits`.
double standard_normal(uint64_t bits, unsigned precision) {
  const double radius = std::sqrt(-2 * std::log(1 - fraction(bits, precision)));
  return radius * std::cos(kTwoPi * fraction(bits << 32U, precision));
}

void reference(const Context& context, const RandomArgs& args) {
  context.parallel_ranges(args.count, kTaskElements, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const uint64_t bits = random_bits(args.key, i);
      if (args.distribution == Distribution::kInteger) {
        args.out.set_integer(i, static_cast<int64_t>(args.low + bits % args.range));
        continue;
      }
      const DType dtype = args.out.dtype;
      if (args.distribution == Distribution::kNormal) {
        args.out.set(i, args.offset + args.scale * standard_normal(bits, dtype == kFloat64 ? 32 : 24));
        continue;
      }
      const double value = args.offset + args.scale * fraction(bits, uniform_bits(dtype));
      args.out.set(i, std::clamp(element_size(dtype) == 2 ? round_down(value, dtype) : value, args.least, args.most));
    }
  });
}

[[maybe_unused]] bool draws_floats(const RandomArgs& args) {
  return fits_float32(args.out.dtype) && args.distribution != Distribution::kInteger;
}

// clang-format off
constexpr Variant<RandomArgs> kVariants[] = {
    WICK_GPU_VARIANT(kCuda, cuda::random_fill)
    WICK_SIMD_VARIANT(random_fill, draws_floats)
    {Backend::kReference, reference}};
// clang-format on

}  // namespace

constinit const Kernel<RandomArgs> random_fill{"random_fill", kVariants};

}  // namespace wick::kernels
