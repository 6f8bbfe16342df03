// Operators on 8-bit integers. Their sums of products run in floating point, but only where that is exact.
#include <algorithm>

#include "onnx/operators/convolution.h"
#include "onnx/operators/layer.h"
#include "onnx/operators/row.h"
#include "wick/modes.h"

namespace wick::onnx {
namespace {

// float32 holds any sum of so many products of differences of bytes: 256 * 255 * 255 < 2^24.
constexpr int64_t kExactTerms = 256;

void check_bytes(DType dtype) {
  if (dtype != kUInt8 && dtype != kInt8) stop("expected int8 or uint8, got ", dtype);
}

// `x - zero_point` in float32.
Tensor centred(const Tensor& x, const Tensor& zero_point) {
  if (!zero_point.defined()) return x.to(kFloat32);
  if (zero_point.dtype() != x.dtype())
    stop("the zero point is ", zero_point.dtype(), ", but its tensor is ", x.dtype());
  return x.to(kFloat32) - zero_point.to(kFloat32).expand(x.sizes());
}

// Rounds `steps` to the nearest even number, adds the zero point and saturates.
Tensor to_bytes(const Tensor& steps, const Tensor& zero_point, DType dtype) {
  check_bytes(dtype);
  const Tensor whole = round(steps).to(promote_types(steps.dtype(), kFloat32));
  const int least = dtype == kInt8 ? INT8_MIN : 0;
  return clamp(zero_point.defined() ? whole + zero_point.to(kFloat32) : whole, least, least + UINT8_MAX).to(dtype);
}

Tensor one_number(const Call& c, size_t i) {
  if (c.has(i) && c[i].numel() != 1) stop("input ", i, " must be one number, not ", c[i].sizes());
  return c.has(i) ? c[i].reshape({}) : Tensor();
}

// Which elements share a scale and a zero point: all, those at one place of an axis, or blocks along it.
class Granularity {
 public:
  explicit Granularity(Setup& node) : axis_(node.integer("axis", 1)), block_(node.integer("block_size", 0)) {
    if (block_ < 0) node.refuse("with block_size = ", block_);
  }

  // `values` in a shape that broadcasts over `x`.
  Tensor spread(const Tensor& values, const Tensor& x) const {
    if (!values.defined()) return values;
    if (values.numel() == 1 && (block_ == 0 || values.dim() == 0)) return values.reshape({});
    const int64_t axis = x.dim() == 1 ? 0 : axis_in(axis_, x.dim());
    const int64_t size = x.size(axis);
    Shape expected = block_ == 0 ? Shape(size) : x.sizes();
    if (block_ > 0 && size > 0) expected[axis] = (size - 1) / block_ + 1;
    expect_shape("a scale or zero point", values, expected);
    if (block_ == 0) return in_front_of(values, x.dim() - 1 - axis);
    const Tensor blocks = floor(arange(size, x.options().dtype(kFloat64)) / block_).to(kInt64);
    return index_select(values, axis, blocks);
  }

 private:
  int64_t axis_;
  int64_t block_;
};

// An attribute that names a type, or has 0 for none.
std::optional<DType> read_type(Setup& node, const char* name) {
  return node.integer(name, 0) == 0 ? std::nullopt : std::optional(node.dtype(name));
}

Run prepare_quantize(Setup& node) {
  node.flag("saturate", true);  // it applies only to 8-bit floats
  const std::optional<DType> type = read_type(node, "output_dtype");
  if (type && type != kInt8 && type != kUInt8) node.refuse("to ", *type);
  return [granularity = Granularity(node), type, precision = read_type(node, "precision")](Call& c) {
    const Tensor x = c[0];
    const DType result = c.has(2) ? c[2].dtype() : type.value_or(kUInt8);
    if (type && type != result) stop("the zero point is ", result, ", but output_dtype is ", *type);
    const DType given = precision.value_or(c[1].dtype());
    const DType divide_in = is_floating_point(given) ? given : kFloat64;
    c.set(to_bytes(x.to(divide_in) / granularity.spread(c[1], x).to(divide_in), granularity.spread(c[2], x), result));
  };
}

Run prepare_dequantize(Setup& node) {
  return [granularity = Granularity(node), type = read_type(node, "output_dtype")](Call& c) {
    const Tensor x = c[0];
    if (x.dtype() != kInt32) check_bytes(x.dtype());
    const Tensor y = centred(x, granularity.spread(c[2], x)) * granularity.spread(c[1], x).to(kFloat32);
    c.set(y.to(type.value_or(c[1].dtype())));
  };
}

// The range always holds 0. As in ONNX Runtime, an input of nothing but zeros gets the scale 1.
void dynamic_quantize(Call& c) {
  const Tensor x = c[0];
  const Tensor values = x.numel() > 0 ? x : zeros(1, x.options());
  const Tensor least = minimum(amin(values), 0);
  const Tensor range = maximum(amax(values), 0) - least;
  const Tensor scale = where(range == 0, 1, range / UINT8_MAX);
  const Tensor zero_point = to_bytes(-least / scale, {}, kUInt8);
  c.set(to_bytes(x / scale, zero_point, kUInt8));
  c.set(scale, 1);
  c.set(zero_point, 2);
}

// A scale or zero point of a left operand: one for all rows, or one for each.
Tensor for_rows(const Tensor& values) {
  return values.defined() && values.dim() == 1 ? values.numel() == 1 ? values[0] : values.unsqueeze(1) : values;
}

// The int32 product of two centred operands, from pieces of the inner dimension that float32 sums exactly.
Tensor integer_product(const Tensor& a, const Tensor& a_zero, const Tensor& b, const Tensor& b_zero) {
  check_bytes(a.dtype());
  check_bytes(b.dtype());
  const int64_t inner = b.dim() == 1 ? 0 : -2;
  if (a.dim() == 0 || b.dim() == 0 || a.size(-1) != b.size(inner)) {
    stop("inner sizes differ: ", a.sizes(), " and ", b.sizes());
  }
  const AutocastGuard no_autocast(kFloat32);
  const Tensor left = centred(a, for_rows(a_zero));
  const Tensor right = centred(b, b_zero);
  const auto piece = [&](int64_t k) {
    return matmul(left.slice(-1, k, k + kExactTerms), right.slice(inner, k, k + kExactTerms)).to(kInt32);
  };
  Tensor total = piece(0);
  for (int64_t k = kExactTerms; k < a.size(-1) && total.numel() > 0; k += kExactTerms) total = total + piece(k);
  return total;
}

// A scale or zero point of filters: one for all output channels, or one for each.
Tensor for_filters(const Tensor& values, const Tensor& weight, int64_t following) {
  if (!values.defined()) return values;
  if (values.numel() != 1) expect_shape("a scale or zero point", values, weight.size(0));
  return in_front_of(values, following);
}

Tensor integer_convolution(const Windows& windows, int64_t groups, const Tensor& x, const Tensor& x_zero,
                           const Tensor& weight, const Tensor& weight_zero) {
  check_bytes(x.dtype());
  check_bytes(weight.dtype());
  const WindowAxes axes = windows.over(x.sizes(), weight.sizes());
  const AutocastGuard no_autocast(kFloat32);
  const WinogradGuard no_winograd(false);
  // A GPU's library may choose a transform of its own, whose error only float64 keeps below a half.
  const DType exact = weight.sizes().slice(1).numel() <= kExactTerms && !x.is_cuda() ? kFloat32 : kFloat64;
  const Tensor filters = centred(weight, for_filters(weight_zero, weight, weight.dim() - 1)).to(exact);
  return round(convolve(centred(x, x_zero).to(exact), filters, {}, axes, groups)).to(kInt32);
}

void mat_mul_integer(Call& c) { c.set(integer_product(c[0], c[2], c[1], c[3])); }

void q_linear_mat_mul(Call& c) {
  const Tensor sums = integer_product(c[0], c[2], c[3], c[5]).to(kFloat32);
  const Tensor factor = for_rows(c[1]).to(kFloat32) * c[4].to(kFloat32) / for_rows(c[6]).to(kFloat32);
  c.set(to_bytes(sums * factor, for_rows(c[7]), c[7].dtype()));
}

Run prepare_conv_integer(Setup& node) {
  return [windows = Windows(node), groups = read_groups(node)](Call& c) {
    c.set(integer_convolution(windows, groups, c[0], one_number(c, 2), c[1], c[3]));
  };
}

Run prepare_q_linear_conv(Setup& node) {
  return [windows = Windows(node), groups = read_groups(node)](Call& c) {
    const Tensor sums = plus_bias(integer_convolution(windows, groups, c[0], one_number(c, 2), c[3], c[5]), c[8]);
    const Tensor factor = one_number(c, 1) * for_filters(c[4], c[3], sums.dim() - 2) / one_number(c, 6);
    c.set(to_bytes(sums.to(kFloat32) * factor, one_number(c, 7), c[7].dtype()));
  };
}

}  // namespace

WICK_ONNX_OPERATOR(ConvInteger, 10, {2, 4}, prepare_conv_integer);
WICK_ONNX_OPERATOR(DequantizeLinear, 10, {2, 3}, prepare_dequantize);
WICK_ONNX_OPERATOR(DynamicQuantizeLinear, 11, {1, 1, 3}, plain<dynamic_quantize>);
WICK_ONNX_OPERATOR(MatMulInteger, 10, {2, 4}, plain<mat_mul_integer>);
WICK_ONNX_OPERATOR(QLinearConv, 10, {8, 9}, prepare_q_linear_conv);
WICK_ONNX_OPERATOR(QLinearMatMul, 10, {8}, plain<q_linear_mat_mul>);
WICK_ONNX_OPERATOR(QuantizeLinear, 10, {2, 3}, prepare_quantize);

}  // namespace wick::onnx
