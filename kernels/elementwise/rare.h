// The elementwise kernels that no public op needs: the arctangent, and exact arithmetic on integers and their bits.
#pragma once

#include "kernels/elementwise/elementwise.h"

namespace wick::kernels {

namespace functors {

using std::atan;

struct Atan {
  template <class T>
  WICK_INLINE T operator()(T x) const {
    return atan(x);
  }
};

// Each of these has a result for all operands, and none traps. What overflows wraps around.
#define WICK_FUNCTOR(Name, ...)                                                                              \
  struct Name {                                                                                              \
    WICK_INLINE int64_t operator()(int64_t a, int64_t b) const { return static_cast<int64_t>(__VA_ARGS__); } \
  }

WICK_INLINE uint64_t bits_of(int64_t x) { return static_cast<uint64_t>(x); }

// Square and multiply. A negative power is a fraction, which is cut off, unless the base is 1 or -1.
WICK_INLINE uint64_t wrapping_power(int64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  uint64_t result = 1;
  for (uint64_t factor = bits_of(base), rest = bits_of(exponent); rest > 0; rest /= 2, factor *= factor) {
    if (rest % 2 == 1) result *= factor;
  }
  return result;
}

// clang-format off
WICK_FUNCTOR(Quotient,   b == 0 ? 0 : b == -1 ? 0 - bits_of(a) : bits_of(a / b));
WICK_FUNCTOR(Remainder,  b == 0 || b == -1 ? 0 : a % b);
WICK_FUNCTOR(Power,      wrapping_power(a, b));
WICK_FUNCTOR(BitAnd,     a & b);
WICK_FUNCTOR(BitOr,      a | b);
WICK_FUNCTOR(BitXor,     a ^ b);
WICK_FUNCTOR(ShiftLeft,  bits_of(b) < 64 ? bits_of(a) << b : 0);
WICK_FUNCTOR(ShiftRight, a >> (bits_of(b) < 64 ? b : 63));
// clang-format on

#undef WICK_FUNCTOR

}  // namespace functors

// These take two operands, and compute in int64 alone.
#define WICK_INTEGER_KERNELS(X) \
  X(quotient, Quotient)         \
  X(remainder, Remainder)       \
  X(integer_power, Power)       \
  X(bit_and, BitAnd)            \
  X(bit_or, BitOr)              \
  X(bit_xor, BitXor)            \
  X(shift_left, ShiftLeft)      \
  X(shift_right, ShiftRight)

namespace map {
extern const MapKernel atan;
#define WICK_DECLARE(name, Functor) extern const MapKernel name;
WICK_INTEGER_KERNELS(WICK_DECLARE)
#undef WICK_DECLARE
}  // namespace map

namespace cuda {
template <class Functor>
void map_integers(const Context& context, const MapArgs& args);
}  // namespace cuda

}  // namespace wick::kernels
