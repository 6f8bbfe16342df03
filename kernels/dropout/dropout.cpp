// The variants of dropout, and its reference.
#include "kernels/dropout/dropout.h"

namespace wick::kernels {
namespace {

void reference(const Context& /*context*/, const DropoutArgs& args) {
  for (int64_t i = 0; i < args.count; ++i) args.out.set(i, args.mask.apply(args.in[i], i));
}

// clang-format off
constexpr Variant<DropoutArgs> kVariants[] = {
    WICK_GPU_VARIANT(kCuda, cuda::dropout)
    WICK_SIMD_VARIANT(dropout, [](const DropoutArgs& args) { return fits_float32(args.in.dtype); })
    {Backend::kReference, reference}};
// clang-format on

}  // namespace

constinit const Kernel<DropoutArgs> dropout{"dropout", kVariants};

}  // namespace wick::kernels
