// Reductions over the middle dimension of a contiguous [outer, size, inner] array, giving [outer, inner].
#pragma once

#include <cstdint>

#include "kernels/kernel.h"

namespace wick::kernels {

// out = sum / divisor. Floats add up in float32 or better, in an order that depends on the shape alone.
struct SumArgs {
  int64_t outer = 1;
  int64_t size = 0;
  int64_t inner = 1;
  Input in;
  Output out;
  double divisor = 1;  // for floats only
};

// The position of the first NaN, or else of the first largest value, and that value. `size` is at least 1.
struct MaxArgs {
  int64_t outer = 1;
  int64_t size = 1;
  int64_t inner = 1;
  Input in;
  Output values;  // of the input's dtype
  int64_t* indices = nullptr;
};

// Running sums, in the input's shape, from the start of the middle dimension or from its end.
struct ScanArgs {
  int64_t outer = 1;
  int64_t size = 0;
  int64_t inner = 1;
  Input in;
  Output out;
  bool from_end = false;
};

extern const Kernel<ScanArgs> running_sum;
extern const Kernel<SumArgs> reduce_sum;
extern const Kernel<MaxArgs> reduce_max;

// clang-format off
WICK_SIMD_DECLARE(
  void running_sum(const Context& context, const ScanArgs& args);
  void reduce_sum(const Context& context, const SumArgs& args);
  void reduce_max(const Context& context, const MaxArgs& args);
)
// clang-format on

namespace cuda {
void running_sum(const Context& context, const ScanArgs& args);
void reduce_sum(const Context& context, const SumArgs& args);
void reduce_max(const Context& context, const MaxArgs& args);
}  // namespace cuda

}  // namespace wick::kernels
