// The variants of sorting, and its reference.
#include "kernels/sort/sort.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace wick::kernels {
namespace {

void reference(const Context& /*context*/, const SortArgs& args) {
  for (int64_t r = 0; r < args.rows; ++r) {
    const Input row = args.in + r * args.size;
    const auto less = [&](int64_t a, int64_t b) {
      if (!is_floating_point(row.dtype)) return row.integer(a) < row.integer(b);
      return row[a] < row[b] || (std::isnan(row[b]) && !std::isnan(row[a]));
    };
    int64_t* order = args.indices + r * args.size;
    std::iota(order, order + args.size, 0);
    std::stable_sort(order, order + args.size,
                     [&](int64_t a, int64_t b) { return args.descending ? less(b, a) : less(a, b); });
  }
}

// clang-format off
constexpr Variant<SortArgs> kVariants[] = {
    WICK_GPU_VARIANT(kCuda, cuda::argsort)
    WICK_SIMD_VARIANT(argsort, [](const SortArgs& a) { return fits_float32(a.in.dtype) && a.size <= UINT32_MAX; })
    {Backend::kReference, reference}};
// clang-format on

}  // namespace

constinit const Kernel<SortArgs> argsort{"argsort", kVariants};

}  // namespace wick::kernels
