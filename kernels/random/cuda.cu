// The random fill on a GPU. It draws the same bits as on the CPU.
#include "kernels/cuda/values.h"
#include "kernels/random/random.h"
#include "kernels/random/threefry.h"

namespace wick::kernels::cuda {
namespace {

// The top `count` bits as a fraction in [0, 1).
template <class T>
WICK_DEVICE T fraction(uint64_t bits, unsigned count) {
  return static_cast<T>(bits >> (64 - count)) / static_cast<T>(uint64_t{1} << count);
}

template <class T>
void draw_floats(const Context& context, const RandomArgs& args) {
  for_each(context, args.count, [=] __device__(int64_t i) {
    const uint64_t bits = random_bits(args.key, i);
    const unsigned precision = sizeof(T) == 8 ? 32 : 24;
    const bool uniform = args.distribution == Distribution::kUniform;
    const T standard = uniform ? fraction<T>(bits, uniform_bits(args.out.dtype))
                               : sqrt(-2 * log(1 - fraction<T>(bits, precision))) *
                                     cos(T(kTwoPi) * fraction<T>(bits << 32U, precision));
    T value = fma(standard, static_cast<T>(args.scale), static_cast<T>(args.offset));
    if (uniform && element_size(args.out.dtype) == 2) value = static_cast<T>(round_down(value, args.out.dtype));
    if (uniform) value = std::fmin(fmax(value, static_cast<T>(args.least)), static_cast<T>(args.most));
    store(args.out, i, value);
  });
}

}  // namespace

void random_fill(const Context& context, const RandomArgs& args) {
  if (args.distribution != Distribution::kInteger) return WICK_FOR_FLOATS(draw_floats, args.out.dtype)(context, args);
  for_each(context, args.count, [=] __device__(int64_t i) {
    store_any(args.out, i, static_cast<int64_t>(args.low + random_bits(args.key, i) % args.range));
  });
}

}  // namespace wick::kernels::cuda
