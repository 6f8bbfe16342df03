// Comparisons, logic on bools and on bits, and conversions between types.
#include <cmath>

#include "onnx/operators/numbers.h"
#include "runtime/ops/rare.h"

namespace wick::onnx {
namespace {

Run prepare_is_inf(Setup& node) {
  return [negative = node.flag("detect_negative", true), positive = node.flag("detect_positive", true)](Call& c) {
    if (negative != positive) return c.set(c[0] == (positive ? HUGE_VAL : -HUGE_VAL));
    c.set(positive ? isinf(c[0]) : zeros_like(c[0], kBool));
  };
}

Run prepare_bit_shift(Setup& node) {
  if (!node.has("direction")) node.refuse("without the attribute direction");
  return [shift = node.choice("direction", {"LEFT", "RIGHT"}) == 0 ? shift_left : shift_right](Call& c) {
    c.set(shift(c[0], c[1]));
  };
}

// These attributes say how to round to floats of 8 bits or fewer. They mean nothing for any type that wick has.
void read_rounding(Setup& node) {
  node.flag("saturate");
  node.choice("round_mode", {"up", "down", "nearest"});
}

Run prepare_cast(Setup& node) {
  read_rounding(node);
  return [dtype = node.dtype("to")](Call& c) { c.set(c[0].to(dtype)); };
}

// The second input gives a type alone, so a shape stays on the host wherever that one lies.
Run prepare_cast_like(Setup& node) {
  read_rounding(node);
  return [](Call& c) { c.set(c.value(0).tensor.to(c.value(1).tensor.dtype())); };
}

Run prepare_bit_cast(Setup& node) {
  return [dtype = node.dtype("to")](Call& c) { c.set(bit_cast(c[0], dtype)); };
}

}  // namespace

WICK_ONNX_OPERATOR(Equal, 7, {2}, WICK_ONNX_FORMULA(c[0] == c[1]));
WICK_ONNX_OPERATOR(Greater, 7, {2}, WICK_ONNX_FORMULA(c[0] > c[1]));
WICK_ONNX_OPERATOR(GreaterOrEqual, 12, {2}, WICK_ONNX_FORMULA(c[0] >= c[1]));
WICK_ONNX_OPERATOR(Less, 7, {2}, WICK_ONNX_FORMULA(c[0] < c[1]));
WICK_ONNX_OPERATOR(LessOrEqual, 12, {2}, WICK_ONNX_FORMULA(c[0] <= c[1]));
WICK_ONNX_OPERATOR(IsInf, 10, {1}, prepare_is_inf);
WICK_ONNX_OPERATOR(IsNaN, 9, {1}, WICK_ONNX_FORMULA(isnan(c[0])));

WICK_ONNX_OPERATOR(And, 7, {2}, WICK_ONNX_FORMULA(logical_and(c[0], c[1])));
WICK_ONNX_OPERATOR(Or, 7, {2}, WICK_ONNX_FORMULA(logical_or(c[0], c[1])));
WICK_ONNX_OPERATOR(Xor, 7, {2}, WICK_ONNX_FORMULA(c[0] != c[1]));
WICK_ONNX_OPERATOR(Not, 1, {1}, WICK_ONNX_FORMULA(logical_not(c[0])));
WICK_ONNX_OPERATOR(Where, 9, {3}, WICK_ONNX_FORMULA(where(c[0], c[1], c[2])));

WICK_ONNX_OPERATOR(BitwiseAnd, 18, {2}, WICK_ONNX_FORMULA(bitwise_and(c[0], c[1])));
WICK_ONNX_OPERATOR(BitwiseOr, 18, {2}, WICK_ONNX_FORMULA(bitwise_or(c[0], c[1])));
WICK_ONNX_OPERATOR(BitwiseXor, 18, {2}, WICK_ONNX_FORMULA(bitwise_xor(c[0], c[1])));
WICK_ONNX_OPERATOR(BitwiseNot, 18, {1}, WICK_ONNX_FORMULA(-1 - c[0]));
WICK_ONNX_OPERATOR(BitShift, 11, {2}, prepare_bit_shift);

WICK_ONNX_OPERATOR(Cast, 6, {1}, prepare_cast);
WICK_ONNX_OPERATOR(CastLike, 15, {2}, prepare_cast_like);
WICK_ONNX_OPERATOR(BitCast, 26, {1}, prepare_bit_cast);

}  // namespace wick::onnx
