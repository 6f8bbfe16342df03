// The variants of the rotary embedding, and its reference.
#include "kernels/rotary/rotary.h"

namespace wick::kernels {
namespace {

void reference(const Context& /*context*/, const RotaryArgs& args) {
  for (int64_t head = 0; head < args.tokens * args.heads; ++head) {
    for (int64_t i = 0; i < args.half; ++i) {
      const int64_t angle = head / args.heads * args.half + i;
      const int64_t first = 2 * head * args.half + i;
      const int64_t second = first + args.half;
      const double sin = args.backwards ? -args.sin[angle] : args.sin[angle];
      args.y.set(first, args.x[first] * args.cos[angle] - args.x[second] * sin);
      args.y.set(second, args.x[second] * args.cos[angle] + args.x[first] * sin);
    }
  }
}

// clang-format off
constexpr Variant<RotaryArgs> kVariants[] = {
    WICK_GPU_VARIANT(kCuda, cuda::rotary)
    WICK_SIMD_VARIANT(rotary, [](const RotaryArgs& args) { return fits_float32(args.x.dtype); })
    {Backend::kReference, reference}};
// clang-format on

}  // namespace

constinit const Kernel<RotaryArgs> rotary{"rotary", kVariants};

}  // namespace wick::kernels
