// Resize, one dimension at a time. Positions are computed in float32 and in the order of the specification's formulas,
// as in ONNX Runtime, since their rounding decides which of two equally near samples is taken.
#include <algorithm>
#include <cmath>

#include "onnx/operators/layer.h"
#include "onnx/operators/row.h"
#include "onnx/operators/taps.h"

namespace wick::onnx {
namespace {

enum class Mode : uint8_t { kNearest, kLinear, kCubic };
enum class Transform : uint8_t { kHalfPixel, kSymmetric, kPyTorch, kAlignCorners, kAsymmetric, kCrop, kHalfPixelForNn };
enum class Rounding : uint8_t { kHalfDown, kHalfUp, kFloor, kCeil };
enum class Aspect : uint8_t { kStretch, kNotLarger, kNotSmaller };

struct Axis {
  int64_t dim = 0;
  int64_t from = 0;
  int64_t to = 0;
  float scale = 1;
  float width = 0;  // `to` before it was rounded
  float start = 0;  // of the region to crop, as a share of the input
  float end = 1;
};

struct Resizer {
  Mode mode = Mode::kNearest;
  Transform transform = Transform::kAsymmetric;
  Rounding rounding = Rounding::kFloor;
  Aspect aspect = Aspect::kStretch;
  std::vector<int64_t> dims{};
  float cubic_a = 0;
  float extrapolation = 0;
  bool excludes_outside = false;
  bool antialias = false;

  std::vector<Axis> axes_of(const Shape& shape, const std::vector<double>& region, const std::vector<double>& scales,
                            const std::vector<int64_t>& sizes) const;
  Tensor apply(const Tensor& input, std::vector<Axis> axes) const;

 private:
  bool moves(const Axis& axis) const;
  bool is_native(const Axis& axis) const;
  Tensor positions(const Axis& axis, Device device) const;
  Tensor along(const Tensor& x, const Axis& axis) const;
};

std::vector<Axis> Resizer::axes_of(const Shape& shape, const std::vector<double>& region,
                                   const std::vector<double>& scales, const std::vector<int64_t>& sizes) const {
  const size_t count = dims.empty() ? shape.size() : dims.size();
  if (scales.empty() == sizes.empty() || scales.size() + sizes.size() != count) {
    stop("expected either ", count, " scales or as many sizes, got ", scales.size(), " and ", sizes.size());
  }
  const bool crops = transform == Transform::kCrop && !region.empty();
  if (crops && region.size() != 2 * count) stop("expected ", 2 * count, " entries in roi, got ", region.size());
  std::vector<Axis> axes;
  for (size_t i = 0; i < count; ++i) {
    Axis axis = {.dim = dims.empty() ? static_cast<int64_t>(i) : axis_in(dims[i], std::ssize(shape))};
    if (std::ranges::count(axes, axis.dim, &Axis::dim) > 0) stop("the axis ", axis.dim, " is listed twice");
    axis.from = shape[axis.dim];
    const auto from = static_cast<float>(axis.from);
    axis.width = sizes.empty() ? static_cast<float>(scales[i]) * from : static_cast<float>(sizes[i]);
    axis.scale = sizes.empty() ? static_cast<float>(scales[i]) : axis.width == from ? 1 : axis.width / from;
    if (crops) axis.start = static_cast<float>(region[i]);
    if (crops) axis.end = static_cast<float>(region[count + i]);
    axes.push_back(axis);
  }
  const bool keeps_aspect = !sizes.empty() && aspect != Aspect::kStretch;
  const auto [least, most] = std::ranges::minmax(axes, {}, &Axis::scale);
  for (size_t i = 0; i < count; ++i) {
    Axis& axis = axes[i];
    if (keeps_aspect) {
      axis.scale = (aspect == Aspect::kNotLarger ? least : most).scale;
      axis.width = axis.scale * static_cast<float>(axis.from);
    }
    if (!(axis.scale > 0 && std::isfinite(axis.scale) && axis.width < 0x1p40F)) {
      stop("cannot scale dimension ", axis.dim, " of ", shape, " by ", axis.scale);
    }
    axis.to = keeps_aspect ? std::llround(axis.width) : !sizes.empty() ? sizes[i] : static_cast<int64_t>(axis.width);
    if (axis.scale == 1) axis.to = axis.from;
  }
  return axes;
}

bool Resizer::moves(const Axis& axis) const {
  return axis.to != axis.from || axis.scale != 1 || axis.start != 0 || axis.end != 1;
}

// Whether interpolate() does the same.
bool Resizer::is_native(const Axis& axis) const {
  if (axis.dim < 2 || axis.to == 0 || axis.width != static_cast<float>(axis.to)) return false;
  const bool half_pixel = transform <= Transform::kPyTorch;
  if (mode == Mode::kLinear) {
    return (half_pixel || transform == Transform::kAlignCorners) && axis.to > 1 && (!antialias || axis.scale > 1);
  }
  const bool repeats =
      half_pixel ? rounding <= Rounding::kHalfUp : transform == Transform::kAsymmetric && rounding == Rounding::kFloor;
  return mode == Mode::kNearest && repeats && axis.to % axis.from == 0;
}

Tensor Resizer::positions(const Axis& axis, Device device) const {
  const Tensor i = arange(axis.to, TensorOptions(device).dtype(kFloat32));
  const auto last = static_cast<float>(axis.from - 1);
  const auto centres = [&](float offset) { return offset + (i + 0.5) / axis.scale - 0.5; };
  switch (transform) {
    case Transform::kHalfPixel: return centres(0);
    case Transform::kSymmetric: return centres((last + 1) / 2 * (1 - static_cast<float>(axis.to) / axis.width));
    case Transform::kPyTorch: return axis.to > 1 ? centres(0) : i;
    case Transform::kAlignCorners: return axis.to > 1 ? i * last / (axis.to - 1) : i;
    case Transform::kAsymmetric: return i / axis.scale;
    case Transform::kHalfPixelForNn: return (i + 0.5) / axis.scale;
    case Transform::kCrop: break;
  }
  return axis.to > 1 ? axis.start * last + i * (axis.end - axis.start) * last / (axis.to - 1)
                     : i + 0.5F * (axis.start + axis.end) * last;
}

Tensor Resizer::along(const Tensor& x, const Axis& axis) const {
  const Tensor at = positions(axis, x.device());
  if (mode == Mode::kNearest) {
    constexpr double kTie = 1e-6;  // so near to a half, a position is one that float32 has rounded
    const Tensor below = floor(at);
    const Tensor places = rounding == Rounding::kFloor    ? below
                          : rounding == Rounding::kCeil   ? ceil(at)
                          : rounding == Rounding::kHalfUp ? below + (at - below > 0.5 - kTie)
                                                          : below + (at - below > 0.5 + kTie);
    return index_select(x, axis.dim, clamped_indices(places, axis.from));
  }
  const double width = antialias && axis.to > 0 ? std::max(1.0, 1.0 / axis.scale) : 1;
  Taps taps =
      mode == Mode::kLinear ? linear_taps(at.to(x.dtype()), width) : cubic_taps(at.to(x.dtype()), cubic_a, width);
  // A triangle of two taps gives the same whether the one outside is left out or repeats the edge.
  if (excludes_outside && (mode == Mode::kCubic || width > 1)) {
    taps.weights = where(logical_and(taps.places >= 0, taps.places < axis.from), taps.weights, 0);
  }
  if (excludes_outside || width > 1) taps.weights = taps.weights / sum(taps.weights, 1, true);
  return sum(weighted_samples(x, axis.dim, taps), axis.dim + 1);
}

Tensor Resizer::apply(const Tensor& input, std::vector<Axis> axes) const {
  std::erase_if(axes, [&](const Axis& axis) { return !moves(axis); });
  if (axes.empty()) return input;
  const bool fits = mode == Mode::kNearest || (input.is_floating_point() && input.dim() <= 4);
  if (fits && input.numel() > 0 && std::ranges::all_of(axes, [&](const Axis& axis) { return is_native(axis); })) {
    Shape size = input.sizes().slice(2);
    for (const Axis& axis : axes) size[axis.dim - 2] = axis.to;
    const char* name = mode == Mode::kNearest ? "nearest" : input.dim() == 3 ? "linear" : "bilinear";
    return interpolate(input, {.size = size, .mode = name, .align_corners = transform == Transform::kAlignCorners});
  }

  const bool is_wide = input.element_size() >= 4 && input.dtype() != kFloat32;
  Tensor x = mode == Mode::kNearest ? input : input.to(is_wide ? kFloat64 : kFloat32);
  // The dimensions that shrink go first, so that nothing in between is larger than both the input and the result.
  std::ranges::stable_sort(axes, {}, &Axis::scale);
  for (const Axis& axis : axes) x = along(x, axis);
  if (mode != Mode::kNearest && !input.is_floating_point()) {
    x = round(x);
    if (input.dtype() == kUInt8) x = clamp(x, 0, UINT8_MAX);
    if (input.dtype() == kInt8) x = clamp(x, INT8_MIN, INT8_MAX);
  }
  x = x.to(input.dtype());
  if (transform != Transform::kCrop) return x;
  const Tensor filler = full({}, extrapolation, x.device()).to(x.dtype());
  for (const Axis& axis : axes) {
    const Tensor at = in_front_of(positions(axis, x.device()), x.dim() - 1 - axis.dim);
    x = where(logical_or(at<0, at> axis.from - 1), filler, x);
  }
  return x;
}

Run prepare_resize(Setup& node) {
  Resizer resizer = {
      .mode = static_cast<Mode>(node.choice("mode", {"nearest", "linear", "cubic"})),
      .transform = static_cast<Transform>(
          node.choice("coordinate_transformation_mode",
                      {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
                       "tf_crop_and_resize", "tf_half_pixel_for_nn"})),
      .rounding = static_cast<Rounding>(
          node.choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})),
      .aspect = static_cast<Aspect>(node.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"})),
      .dims = node.integers("axes"),
      .cubic_a = node.real("cubic_coeff_a", -0.75F),
      .extrapolation = node.real("extrapolation_value", 0),
      .excludes_outside = node.flag("exclude_outside"),
      .antialias = node.flag("antialias")};
  // If a scale gives a fractional size, the specification, the exporters and ONNX Runtime align the corners of the
  // rounded one, and ONNX's own tests those of the fraction. Scales from outside the file could mean either.
  if (resizer.transform == Transform::kAlignCorners && node.is_fed(2)) {
    node.refuse("with align_corners and scales that are an input of the graph");
  }
  return [resizer = std::move(resizer)](Call& c) {
    c.set(resizer.apply(c[0], resizer.axes_of(c[0].sizes(), c.reals(1), c.reals(2), c.integers(3))));
  };
}

Run prepare_upsample(Setup& node) {
  return [resizer = Resizer{.mode = static_cast<Mode>(node.choice("mode", {"nearest", "linear"}))}](Call& c) {
    c.set(resizer.apply(c[0], resizer.axes_of(c[0].sizes(), {}, c.reals(1), {})));
  };
}

}  // namespace

WICK_ONNX_OPERATOR(Resize, 11, {1, 4}, prepare_resize);
WICK_ONNX_OPERATOR(Upsample, 9, {2}, prepare_upsample);

}  // namespace wick::onnx
