// Kernels that compute each element of a strided array from the same element of up to three others.
#pragma once

#include <cstdint>

#include "kernels/elementwise/functors.h"
#include "kernels/kernel.h"

namespace wick::kernels {

inline constexpr int kMaxRank = 8;
inline constexpr int kMaxOperands = 3;

// An array with strides in elements, 0 where it is broadcast. Without values it is a constant.
struct MapOperand {
  Input values;
  int64_t strides[kMaxRank] = {};
  double real = 0;
  int64_t integer = 0;
};

// The dtypes may all differ. An operand may be the output itself, but may not overlap it in any other way.
struct MapArgs {
  int rank = 1;  // at least 1; the last dimension is walked fastest
  int64_t sizes[kMaxRank] = {};
  DType compute = kFloat32;  // the precision that the formula needs: kInt64, kFloat32 or kFloat64
  int operand_count = 0;
  MapOperand operands[kMaxOperands];
  Output out;
  int64_t out_strides[kMaxRank] = {};
};

// Every elementwise kernel: its name, its functor, and whether it also computes in integers.
#define WICK_ELEMENTWISE_KERNELS(X)                   \
  X(convert, Identity, true)                          \
  X(neg, Neg, true)                                   \
  X(abs, Abs, true)                                   \
  X(sign, Sign, true)                                 \
  X(floor, Floor, false)                              \
  X(ceil, Ceil, false)                                \
  X(round, Round, false)                              \
  X(expm1, Expm1, false)                              \
  X(log1p, Log1p, false)                              \
  X(erf, Erf, false)                                  \
  X(clamp, Clamp, true)                               \
  X(leak, Leak, false)                                \
  X(exp, Exp, false)                                  \
  X(log, Log, false)                                  \
  X(log2, Log2, false)                                \
  X(log10, Log10, false)                              \
  X(sqrt, Sqrt, false)                                \
  X(sin, Sin, false)                                  \
  X(cos, Cos, false)                                  \
  X(tanh, Tanh, false)                                \
  X(sigmoid, Sigmoid, false)                          \
  X(relu, Relu, true)                                 \
  X(silu, Silu, false)                                \
  X(gelu, Gelu, false)                                \
  X(gelu_tanh, GeluTanh, false)                       \
  X(hardsigmoid, HardSigmoid, false)                  \
  X(hardswish, HardSwish, false)                      \
  X(hardsigmoid_backward, HardSigmoidBackward, false) \
  X(hardswish_backward, HardSwishBackward, false)     \
  X(relu_backward, ReluBackward, false)               \
  X(silu_backward, SiluBackward, false)               \
  X(gelu_backward, GeluBackward, false)               \
  X(gelu_tanh_backward, GeluTanhBackward, false)      \
  X(add, Add, true)                                   \
  X(sub, Sub, true)                                   \
  X(add_scaled, AddScaled, true)                      \
  X(mul, Mul, true)                                   \
  X(div, Div, false)                                  \
  X(fmod, Fmod, false)                                \
  X(pow, Pow, false)                                  \
  X(maximum, Maximum, true)                           \
  X(minimum, Minimum, true)                           \
  X(equal, Equal, true)                               \
  X(not_equal, NotEqual, true)                        \
  X(less, Less, true)                                 \
  X(less_equal, LessEqual, true)                      \
  X(where, Where, true)

using MapKernel = Kernel<MapArgs>;

// They have a namespace of their own so that their names do not hide the functions that the functors call.
namespace map {
#define WICK_DECLARE(name, Functor, integers) extern const MapKernel name;
WICK_ELEMENTWISE_KERNELS(WICK_DECLARE)
#undef WICK_DECLARE

// Moves the bits of one operand to an output of the same dtype.
extern const MapKernel copy;
// Where the first operand, of bools, holds, moves the bits of the second, which is a single value of the output's
// dtype. The other elements are neither read nor written.
extern const MapKernel fill_where;
}  // namespace map

}  // namespace wick::kernels
