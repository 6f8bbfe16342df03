// The formula of each elementwise op, written once for float, double, int64_t and the SIMD Vec.
#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/inline.h"

namespace wick::kernels::functors {

// The scalar twins of what Vec offers. Argument-dependent lookup finds Vec's own.
using std::cos, std::erf, std::erfc, std::exp, std::expm1, std::floor, std::log, std::log1p, std::nearbyint;
using std::fmod, std::log10, std::log2, std::pow, std::sin, std::sqrt, std::tanh;
WICK_INLINE float select(bool condition, float yes, float no) { return condition ? yes : no; }
WICK_INLINE double select(bool condition, double yes, double no) { return condition ? yes : no; }
WICK_INLINE int64_t select(bool condition, int64_t yes, int64_t no) { return condition ? yes : no; }

// Defines the functor `Name` from its parameters and the expression that it returns.
#define WICK_FUNCTOR(Name, parameters, ...)     \
  struct Name {                                 \
    template <class T>                          \
    WICK_INLINE T operator() parameters const { \
      return __VA_ARGS__;                       \
    }                                           \
  }

// clang-format off
WICK_FUNCTOR(Identity, (T x), x);
WICK_FUNCTOR(Neg,      (T x), -x);
WICK_FUNCTOR(Abs,      (T x), select(x <= T(0), T(0) - x, x));
WICK_FUNCTOR(Sign,     (T x), select(x > T(0), T(1), select(x < T(0), T(-1), T(0))));
WICK_FUNCTOR(Floor,    (T x), floor(x));
WICK_FUNCTOR(Ceil,     (T x), -floor(-x));
WICK_FUNCTOR(Round,    (T x), nearbyint(x));
WICK_FUNCTOR(Expm1,    (T x), expm1(x));
WICK_FUNCTOR(Log1p,    (T x), log1p(x));
WICK_FUNCTOR(Erf,      (T x), erf(x));
WICK_FUNCTOR(Exp,      (T x), exp(x));
WICK_FUNCTOR(Log,      (T x), log(x));
WICK_FUNCTOR(Log2,     (T x), log2(x));
WICK_FUNCTOR(Log10,    (T x), log10(x));
WICK_FUNCTOR(Sqrt,     (T x), sqrt(x));
WICK_FUNCTOR(Sin,      (T x), sin(x));
WICK_FUNCTOR(Cos,      (T x), cos(x));
WICK_FUNCTOR(Tanh,     (T x), tanh(x));
WICK_FUNCTOR(Sigmoid,  (T x), T(1) / (T(1) + exp(-x)));
WICK_FUNCTOR(Relu,     (T x), select(x < T(0), T(0), x));
WICK_FUNCTOR(Silu,     (T x), x * Sigmoid()(x));

// GELU is x P(X < x) for a standard normal X. Its tanh form uses (1 + tanh u) / 2 = sigmoid(2u).
inline constexpr double kRootHalf = 0.7071067811865476;
inline constexpr double kNormalPeak = 0.3989422804014327;  // 1 / sqrt(2 pi)
inline constexpr double kGeluLinear = 4 * kNormalPeak;
inline constexpr double kGeluCubic = 0.044715 * kGeluLinear;
WICK_FUNCTOR(NormalCdf,    (T x), T(0.5) * erfc(x * T(-kRootHalf)));
WICK_FUNCTOR(GeluTanhGate, (T x), Sigmoid()(x * (T(kGeluLinear) + T(kGeluCubic) * x * x)));
WICK_FUNCTOR(Gelu,         (T x), x * NormalCdf()(x));
WICK_FUNCTOR(GeluTanh,     (T x), x * GeluTanhGate()(x));

// The derivative of x s(u), where s is a sigmoid's value and `slope` is du/dx.
WICK_FUNCTOR(GateSlope,        (T x, T s, T slope), s + x * s * (T(1) - s) * slope);
WICK_FUNCTOR(ReluBackward,     (T dy, T y, T scale), select(y <= T(0), T(0), dy * scale));
WICK_FUNCTOR(SiluBackward,     (T dy, T x), dy * GateSlope()(x, Sigmoid()(x), T(1)));
WICK_FUNCTOR(GeluBackward,     (T dy, T x), dy * (NormalCdf()(x) + x * T(kNormalPeak) * exp(T(-0.5) * x * x)));
WICK_FUNCTOR(GeluTanhBackward, (T dy, T x), dy * GateSlope()(x, GeluTanhGate()(x),
                                                             T(kGeluLinear) + T(3 * kGeluCubic) * x * x));

WICK_FUNCTOR(Add,       (T a, T b), a + b);
WICK_FUNCTOR(Sub,       (T a, T b), a - b);
WICK_FUNCTOR(AddScaled, (T a, T b, T alpha), a + alpha * b);
WICK_FUNCTOR(Mul,       (T a, T b), a * b);
WICK_FUNCTOR(Div,       (T a, T b), a / b);
WICK_FUNCTOR(Fmod,      (T a, T b), fmod(a, b));
WICK_FUNCTOR(Pow,       (T a, T b), pow(a, b));
WICK_FUNCTOR(Maximum,   (T a, T b), select(a != a, a, select(a > b, a, b)));  // NOLINT: a != a finds NaN
WICK_FUNCTOR(Minimum,   (T a, T b), select(a != a, a, select(a < b, a, b)));  // NOLINT: a != a finds NaN
WICK_FUNCTOR(Clamp,     (T x, T low, T high), Minimum()(Maximum()(x, low), high));
WICK_FUNCTOR(Leak,      (T y, T x, T slope), select(x > T(0), y, y * slope));  // leaky ReLU and its gradient
WICK_FUNCTOR(Equal,     (T a, T b), select(a == b, T(1), T(0)));
WICK_FUNCTOR(NotEqual,  (T a, T b), select(a != b, T(1), T(0)));
WICK_FUNCTOR(Less,      (T a, T b), select(a < b, T(1), T(0)));
WICK_FUNCTOR(LessEqual, (T a, T b), select(a <= b, T(1), T(0)));
WICK_FUNCTOR(Where,     (T condition, T a, T b), select(condition != T(0), a, b));

// The hard sigmoid rises in a straight line from 0 at -3 to 1 at 3.
WICK_FUNCTOR(HardSigmoid,         (T x), select(x <= T(-3), T(0), select(x >= T(3), T(1), (x + T(3)) * T(1.0 / 6))));
WICK_FUNCTOR(HardSwish,           (T x), x * HardSigmoid()(x));
WICK_FUNCTOR(HardSigmoidBackward, (T dy, T x), select(Abs()(x) >= T(3), T(0), dy * T(1.0 / 6)));
WICK_FUNCTOR(HardSwishBackward,   (T dy, T x), select(x <= T(-3), T(0),
                                                      select(x >= T(3), dy, dy * ((x + T(1.5)) * T(1.0 / 3)))));
// clang-format on

#undef WICK_FUNCTOR

}  // namespace wick::kernels::functors
