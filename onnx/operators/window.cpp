// Reads the attributes of windows, and finds their padding and their number for an image.
#include "onnx/operators/window.h"

#include <algorithm>

namespace wick::onnx {
namespace {

// With all sizes and settings up to this, the sums of their products fit in 64 bits.
constexpr int64_t kMost = int64_t{1} << 30;

std::vector<int64_t> read_list(Setup& node, const char* name, int64_t least) {
  std::vector<int64_t> values = node.integers(name);
  for (const int64_t value : values) {
    if (value < least || value > kMost) node.refuse("with ", value, " in ", name);
  }
  return values;
}

int64_t entry(const std::vector<int64_t>& list, const char* name, size_t count, size_t i, int64_t fallback) {
  if (list.empty()) return fallback;
  if (list.size() != count) stop("expected ", count, " entries in ", name, ", got ", list.size());
  return list[i];
}

Shape entries(const std::vector<int64_t>& list, const char* name, size_t count) {
  Shape values;
  for (size_t i = 0; i < count; ++i) values.push_back(entry(list, name, count, i, 1));
  return values;
}

}  // namespace

Tensor WindowAxis::places(Device device) const {
  return add(arange(kernel, device) * dilation - before, arange(windows, device).unsqueeze(1), stride);
}

Shape each(const WindowAxes& axes, int64_t WindowAxis::*field) {
  Shape values;
  for (const WindowAxis& axis : axes) values.push_back(axis.*field);
  return values;
}

Windows::Windows(Setup& node, Kind kind)
    : kernel_(read_list(node, "kernel_shape", 1)),
      strides_(read_list(node, "strides", 1)),
      dilations_(read_list(node, "dilations", 1)),
      pads_(read_list(node, "pads", 0)),
      auto_pad_(static_cast<AutoPad>(node.choice("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"}))) {
  if (auto_pad_ != kNotSet && std::ranges::any_of(pads_, [](int64_t count) { return count != 0; })) {
    node.refuse("with both pads and auto_pad");
  }
  if (kind == kPool) {
    if (kernel_.empty()) node.refuse("without the attribute kernel_shape");
    // With auto_pad, the specification's formulas for the two modes give the same number.
    ceil_mode_ = node.flag("ceil_mode") && auto_pad_ == kNotSet;
  } else if (kind == kTransposed) {
    output_padding_ = read_list(node, "output_padding", 0);
    output_shape_ = read_list(node, "output_shape", 1);
  }
}

Shape Windows::strides(size_t dims) const { return entries(strides_, "strides", dims); }

Shape Windows::dilations(size_t dims) const { return entries(dilations_, "dilations", dims); }

WindowAxes Windows::axes_of(const Shape& input, const Shape& weight) const {
  if (input.size() < 3) stop("expected an input [N, C, ...] with spatial dimensions, got ", input);
  if (weight.size() != input.size() && !(weight.empty() && !kernel_.empty())) {
    stop("the weight ", weight, " does not fit the input ", input);
  }
  const size_t dims = input.size() - 2;
  WindowAxes axes;
  for (size_t d = 0; d < dims; ++d) {
    const int64_t kernel = entry(kernel_, "kernel_shape", dims, d, weight.empty() ? 0 : weight[d + 2]);
    if (!weight.empty() && kernel != weight[d + 2]) stop("kernel_shape does not fit the weight ", weight);
    if (kernel < 1 || kernel > kMost) stop("the weight ", weight, " needs kernel sizes from 1 to ", kMost);
    if (input[d + 2] < 1 || input[d + 2] > kMost) stop("the input ", input, " needs spatial sizes from 1 to ", kMost);
    axes.push_back({.size = input[d + 2],
                    .kernel = kernel,
                    .stride = entry(strides_, "strides", dims, d, 1),
                    .dilation = entry(dilations_, "dilations", dims, d, 1),
                    .before = entry(pads_, "pads", 2 * dims, d, 0),
                    .after = entry(pads_, "pads", 2 * dims, dims + d, 0)});
  }
  return axes;
}

WindowAxes Windows::over(const Shape& image, const Shape& weight) const {
  WindowAxes axes = axes_of(image, weight);
  for (WindowAxis& axis : axes) {
    if (auto_pad_ == kSameUpper || auto_pad_ == kSameLower) {
      axis.windows = (axis.size - 1) / axis.stride + 1;
      const int64_t total = std::max<int64_t>(axis.extent() - axis.size, 0);
      axis.before = auto_pad_ == kSameUpper ? total / 2 : total - total / 2;
      axis.after = total - axis.before;
      continue;
    }
    const int64_t slack = axis.size + axis.before + axis.after - axis.reach() + (ceil_mode_ ? axis.stride - 1 : 0);
    if (slack < 0) stop("a window that spans ", axis.reach(), " places does not fit in ", image, " with its padding");
    axis.windows = slack / axis.stride + 1;
    // The last window may hang over the end, but must not start there.
    if (ceil_mode_ && (axis.windows - 1) * axis.stride >= axis.size + axis.before) --axis.windows;
  }
  return axes;
}

WindowAxes Windows::under(const Shape& input, const Shape& weight) const {
  WindowAxes axes = axes_of(input, weight);
  const size_t dims = axes.size();
  // Some exporters put the batch and the channels in front of output_shape.
  const size_t skipped = output_shape_.size() == dims + 2 ? 2 : 0;
  for (size_t d = 0; d < dims; ++d) {
    WindowAxis& axis = axes[d];
    axis.windows = axis.size;
    const int64_t whole = axis.extent() + entry(output_padding_, "output_padding", dims, d, 0);
    if (output_shape_.empty() && (auto_pad_ == kNotSet || auto_pad_ == kValid)) {
      axis.size = whole - axis.before - axis.after;
    } else {
      axis.size = entry(output_shape_, "output_shape", dims + skipped, d + skipped, axis.windows * axis.stride);
      const int64_t total = std::max<int64_t>(whole - axis.size, 0);
      axis.before = auto_pad_ == kSameUpper ? total / 2 : total - total / 2;
    }
    if (axis.size < 1) stop("the pads leave nothing of the result for ", input);
    axis.after = axis.extent() - axis.before - axis.size;
  }
  return axes;
}

Tensor pad_along(const Tensor& x, int64_t dim, int64_t before, int64_t after, Scalar value) {
  if (before == 0 && after == 0) return x;
  // A cut may take more than there was before the other end grew, so it comes second.
  Tensor padded = x;
  if (before > 0 || after > 0) {
    std::vector<int64_t> counts(2 * (x.dim() - 1 - dim));
    counts.push_back(std::max<int64_t>(before, 0));
    counts.push_back(std::max<int64_t>(after, 0));
    padded = pad(x, counts, "constant", value);
  }
  return padded.narrow(dim, std::max<int64_t>(-before, 0), x.size(dim) + before + after);
}

Tensor gather_taps(const Tensor& x, int64_t dim, const WindowAxis& axis) {
  const Tensor places = clamp(axis.places(x.device()).flatten() + 1, 0, axis.size + 1);
  return index_select(pad_along(x, dim, 1, 1), dim, places).unflatten(dim, {axis.windows, axis.kernel});
}

Tensor scatter_taps(const Tensor& taps, int64_t dim, const WindowAxis& axis) {
  const Tensor places = clamp(axis.places(taps.device()).flatten() + 1, 0, axis.size + 1);
  const Tensor source = taps.flatten(dim, dim + 1);
  Shape shape = source.sizes();
  shape[dim] = axis.size + 2;
  return index_add(zeros(shape, taps.options()), dim, places, source).narrow(dim, 1, axis.size);
}

}  // namespace wick::onnx
