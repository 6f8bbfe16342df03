// The kernel's reference, and its list of variants.
#include "examples/kernels/snake/snake.h"

namespace wick::kernels {
namespace {

void reference(const Context& /*context*/, const SnakeArgs& args) {
  for (int64_t i = 0; i < args.count; ++i) args.y.set(i, snake_of(args.x[i]));
}

// clang-format off
constexpr Variant<SnakeArgs> kVariants[] = {
    WICK_GPU_VARIANT(kCuda, cuda::snake)
    WICK_SIMD_VARIANT(snake, [](const SnakeArgs& args) { return fits_float32(args.x.dtype); })
    {Backend::kReference, reference}};
// clang-format on

}  // namespace

constinit const Kernel<SnakeArgs> snake{"snake", kVariants};

}  // namespace wick::kernels
