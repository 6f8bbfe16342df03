// Arithmetic, comparisons and logic, element by element.
#pragma once

#include <optional>

#include "wick/tensor.h"

namespace wick {

/// Functions of one tensor that keep its dtype. round() sends halves to the even neighbour.
/// @{
Tensor neg(const Tensor& input);
Tensor abs(const Tensor& input);
Tensor sign(const Tensor& input);
Tensor floor(const Tensor& input);
Tensor ceil(const Tensor& input);
Tensor round(const Tensor& input);
/// @}

/// Functions of one tensor that give float32 for integers.
/// @{
Tensor exp(const Tensor& input);
Tensor expm1(const Tensor& input);
Tensor log(const Tensor& input);
Tensor log1p(const Tensor& input);
Tensor sqrt(const Tensor& input);
Tensor rsqrt(const Tensor& input);
Tensor reciprocal(const Tensor& input);
Tensor sin(const Tensor& input);
Tensor cos(const Tensor& input);
Tensor tanh(const Tensor& input);
Tensor sigmoid(const Tensor& input);
Tensor erf(const Tensor& input);
/// @}

/// An integer tensor to an integer power stays an integer.
Tensor pow(const Tensor& input, Scalar exponent);
/// pow(input, 2).
Tensor square(const Tensor& input);
/// The values moved into [min, max]. At least one bound must be given. There is no gradient at a bound.
Tensor clamp(const Tensor& input, std::optional<Scalar> min, std::optional<Scalar> max = {});

/// Tests and logic, which give bool tensors. Anything but zero counts as true.
/// @{
Tensor isnan(const Tensor& input);
Tensor isinf(const Tensor& input);
Tensor isfinite(const Tensor& input);
Tensor logical_not(const Tensor& input);
Tensor logical_and(const Tensor& a, const Tensor& b);
Tensor logical_or(const Tensor& a, const Tensor& b);
/// @}

/// a + alpha * b.
Tensor add(const Operand& a, const Operand& b, Scalar alpha = 1);
/// a - alpha * b.
Tensor sub(const Operand& a, const Operand& b, Scalar alpha = 1);
/// a * b.
Tensor mul(const Operand& a, const Operand& b);
/// a / b. Integers give float32.
Tensor div(const Operand& a, const Operand& b);
/// The maximum() or minimum() of each pair, which is NaN if either is.
Tensor maximum(const Operand& a, const Operand& b);
Tensor minimum(const Operand& a, const Operand& b);

/// Comparisons, which give bool tensors.
/// @{
Tensor eq(const Operand& a, const Operand& b);
Tensor ne(const Operand& a, const Operand& b);
Tensor lt(const Operand& a, const Operand& b);
Tensor le(const Operand& a, const Operand& b);
Tensor gt(const Operand& a, const Operand& b);
Tensor ge(const Operand& a, const Operand& b);
/// @}

/// `a` where the bool `condition` holds, and `b` elsewhere.
Tensor where(const Tensor& condition, const Operand& a, const Operand& b);
/// `value` where the bool `mask` holds, and `input` elsewhere.
Tensor masked_fill(const Tensor& input, const Tensor& mask, Scalar value);

/// Whether the shapes and all values are the same.
bool equal(const Tensor& a, const Tensor& b);
/// Where |a - b| <= atol + rtol * |b|. NaN is close to nothing.
Tensor isclose(const Tensor& a, const Tensor& b, double rtol = 1e-5, double atol = 1e-8);
/// Whether that holds everywhere.
bool allclose(const Tensor& a, const Tensor& b, double rtol = 1e-5, double atol = 1e-8);

/// Operators for the functions above. Those that compare give tensors too: equal() gives a bool.
/// @{
inline Tensor operator-(const Tensor& input) { return neg(input); }
inline Tensor operator+(const Operand& a, const Operand& b) { return add(a, b); }
inline Tensor operator-(const Operand& a, const Operand& b) { return sub(a, b); }
inline Tensor operator*(const Operand& a, const Operand& b) { return mul(a, b); }
inline Tensor operator/(const Operand& a, const Operand& b) { return div(a, b); }
inline Tensor operator==(const Operand& a, const Operand& b) { return eq(a, b); }
inline Tensor operator!=(const Operand& a, const Operand& b) { return ne(a, b); }
inline Tensor operator<(const Operand& a, const Operand& b) { return lt(a, b); }
inline Tensor operator<=(const Operand& a, const Operand& b) { return le(a, b); }
inline Tensor operator>(const Operand& a, const Operand& b) { return gt(a, b); }
inline Tensor operator>=(const Operand& a, const Operand& b) { return ge(a, b); }
/// @}

}  // namespace wick

// clang-format off
#define WICK_ELEMENTWISE_OPS(X, OWN) X(neg) X(abs) X(sign) X(floor) X(ceil) X(round) X(exp) X(expm1) X(log) X(log1p) \
  X(sqrt) X(rsqrt) X(reciprocal) X(sin) X(cos) X(tanh) X(sigmoid) X(erf) X(pow) X(square) X(clamp) X(isnan) X(isinf) \
  X(isfinite) X(logical_not) X(logical_and) X(logical_or) X(add) X(sub) X(mul) X(div) X(maximum) X(minimum) X(eq) \
  X(ne) X(lt) X(le) X(gt) X(ge) X(where) X(masked_fill) X(equal) X(isclose) X(allclose)
// clang-format on
