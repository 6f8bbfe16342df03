// The variants of softmax, and its reference.
#include "kernels/softmax/softmax.h"

#include <cmath>

namespace wick::kernels {
namespace {

void reference(const Context& /*context*/, const SoftmaxArgs& args) {
  for (int64_t r = 0; r < args.rows; ++r) {
    const Input x = args.in + r * args.size;
    const SoftmaxRow row = reference_softmax_row(x, args.size);
    for (int64_t i = 0; i < args.size; ++i) {
      const double log_p = x[i] - row.shift - row.log_sum;
      args.out.set(r * args.size + i, args.log ? log_p : std::exp(log_p));
    }
  }
}

// clang-format off
constexpr Variant<SoftmaxArgs> kVariants[] = {
    WICK_GPU_VARIANT(kCuda, cuda::softmax)
    WICK_SIMD_VARIANT(softmax, [](const SoftmaxArgs& args) { return fits_float32(args.in.dtype); })
    {Backend::kReference, reference}};
// clang-format on

}  // namespace

SoftmaxRow reference_softmax_row(Input row, int64_t size) {
  double shift = -HUGE_VAL;
  for (int64_t i = 0; i < size; ++i) shift = std::fmax(shift, row[i]);
  double sum = 0;
  for (int64_t i = 0; i < size; ++i) sum += std::exp(row[i] - shift);
  return {shift, std::log(sum)};
}

constinit const Kernel<SoftmaxArgs> softmax{"softmax", kVariants};

}  // namespace wick::kernels
