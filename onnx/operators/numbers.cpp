// The types in which formulas are computed, and their ranges.
#include "onnx/operators/numbers.h"

#include <cfloat>

#include "wick/modes.h"

namespace wick::onnx {

Tensor widened(const Tensor& x) { return x.is_floating_point() ? x.to(promote_types(x.dtype(), kFloat32)) : x; }

Tensor as_real(const Tensor& x) { return x.is_floating_point() ? widened(x) : x.to(kFloat64); }

Tensor typed_like(const Tensor& y, const Tensor& x) {
  const bool is_autocast = autocast_dtype() && x.is_floating_point() && x.dtype() != kFloat64 && y.dtype() != kFloat64;
  return is_autocast ? y : y.to(x.dtype());
}

Scalar highest(DType dtype) {
  switch (dtype) {
    case kBool: return true;
    case kUInt8: return UINT8_MAX;
    case kInt8: return INT8_MAX;
    case kInt32: return INT32_MAX;
    case kInt64: return INT64_MAX;
    case kFloat16: return 0x1.ffcp15;
    case kBFloat16: return 0x1.fep127;
    case kFloat32: return FLT_MAX;
    default: return DBL_MAX;
  }
}

Scalar lowest(DType dtype) {
  if (is_floating_point(dtype)) return -highest(dtype).to<double>();
  return dtype == kBool || dtype == kUInt8 ? 0 : -1 - highest(dtype).to<int64_t>();
}

Shape axes_or_all(const std::vector<int64_t>& axes, int64_t rank) {
  bool is_listed[kMaxDims] = {};
  for (const int64_t axis : axes) is_listed[axis_in(axis, rank)] = true;
  Shape result;
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (axes.empty() || is_listed[axis]) result.push_back(axis);
  }
  return result;
}

}  // namespace wick::onnx
