// Operators that cut, join and pad tensors. What is channels-last stays so.
#include <algorithm>

#include "onnx/operators/axes.h"
#include "onnx/operators/row.h"

namespace wick::onnx {
namespace {

Run prepare_concat(Setup& node) {
  return [axis = node.integer("axis")](Call& c) { c.set(join(c.tensors(), axis)); };
}

Run prepare_split(Setup& node) {
  const auto count = static_cast<int64_t>(node.outputs());
  if (count == 0 || node.integer("num_outputs", count) != count) node.refuse("whose number of outputs is wrong");
  if (node.has("num_outputs") && node.has_input(1)) node.refuse("with both split and num_outputs");
  return [count, axis = node.integer("axis", 0), listed = attribute_or_input(node, "split", 13),
          may_be_uneven = node.opset() >= 18](Call& c) {
    const Tensor x = c[0];
    const int64_t size = x.size(axis_in(axis, x.dim()));
    std::vector<int64_t> lengths = listed(c);
    if (lengths.empty()) {
      if (size % count != 0 && !may_be_uneven) stop(size, " elements do not split into ", count, " equal parts");
      const int64_t each = size / count + (size % count != 0 ? 1 : 0);
      for (int64_t left = size; std::ssize(lengths) < count; left -= lengths.back()) {
        lengths.push_back(std::min(each, left));
      }
    }
    if (std::ssize(lengths) != count) stop("there are ", lengths.size(), " lengths for ", count, " outputs");
    const std::vector<Tensor> parts = x.split_with_sizes(lengths, axis);
    for (size_t i = 0; i < parts.size(); ++i) c.set(parts[i], i);
  };
}

// Strides are never negative, so a negative step takes the same elements forwards, and then flips them.
Tensor slice_along(const Tensor& x, int64_t axis, int64_t start, int64_t end, int64_t step) {
  if (step == 0) stop("a step is 0");
  if (step > 0) return x.slice(axis, start, end, step);
  const int64_t size = x.size(axis);
  if (size == 0) return x;
  const int64_t high = std::clamp<int64_t>(start < 0 ? start + size : start, 0, size - 1);
  const int64_t low = std::clamp<int64_t>(end < 0 ? end + size : end, -1, size - 1) + 1;
  if (low > high) return x.narrow(axis, 0, 0);
  const int64_t stride = -std::max(step, -size);
  return flip(x.slice(axis, low + (high - low) % stride, high + 1, stride), axis);
}

Tensor slice(Tensor x, const Shape& starts, const Shape& ends, const std::vector<int64_t>& listed, const Shape& steps) {
  const Shape axes = distinct_axes(listed.empty() ? first_axes(std::ssize(starts)) : listed, x.dim());
  if (ends.size() != starts.size() || axes.size() != starts.size() || (!steps.empty() && steps.size() != ends.size())) {
    stop("the starts ", starts, ", ends ", ends, ", axes ", axes, " and steps ", steps, " differ in number");
  }
  for (size_t i = 0; i < axes.size(); ++i)
    x = slice_along(x, axes[i], starts[i], ends[i], steps.empty() ? 1 : steps[i]);
  return x;
}

Run prepare_slice(Setup& node) {
  if (node.opset() >= 10) {
    if (!node.has_input(1) || !node.has_input(2)) node.refuse("without starts and ends");
    return [](Call& c) { c.set(slice(c[0], c.integers(1), c.integers(2), c.integers(3), c.integers(4))); };
  }
  if (node.inputs() > 1) node.refuse("with starts as an input before opset 10");
  return [starts = node.integers("starts"), ends = node.integers("ends"), axes = node.integers("axes")](Call& c) {
    c.set(slice(c[0], starts, ends, axes, {}));
  };
}

enum class Padding : uint8_t { kConstant, kReflect, kEdge, kWrap };

// How many elements each dimension gains at either end. A negative count cuts.
struct Margins {
  int64_t before[kMaxDims] = {};
  int64_t after[kMaxDims] = {};
};

// The slices that padding puts at the positions from `first` up to `last`. A wide margin goes round more than once.
Tensor margin(const Tensor& x, int64_t axis, int64_t first, int64_t last, Padding mode) {
  const int64_t size = x.size(axis);
  Tensor from = arange(first, last, x.device());
  if (mode == Padding::kEdge || size == 1) {
    from = clamp(from, 0, size - 1);
  } else if (mode == Padding::kWrap) {
    from = from.remainder(size);
  } else {
    from = size - 1 - abs(size - 1 - from.remainder(2 * (size - 1)));
  }
  return index_select(x, axis, from);
}

Tensor padded(Tensor x, Margins margins, Padding mode, Scalar value) {
  constexpr int64_t kMost = int64_t{1} << 48;
  for (int64_t d = 0; d < x.dim(); ++d) {
    int64_t& before = margins.before[d];
    int64_t& after = margins.after[d];
    const int64_t size = x.size(d);
    if (std::max({before, after, size}) > kMost || std::min(before, after) < -kMost || size + before + after < 0) {
      stop("cannot pad the axis ", d, " of ", x.sizes(), " by ", before, " and ", after);
    }
    if (before >= 0 && after >= 0) continue;
    // A cut that is longer than the tensor goes on into the other margin.
    const int64_t length = size + before + after;
    x = x.slice(d, std::max<int64_t>(-before, 0), std::max<int64_t>(size + std::min<int64_t>(after, 0), 0));
    before = std::clamp<int64_t>(before, 0, length);
    after = length - before - x.size(d);
  }
  const bool moves_channels = is_channels_last(x);
  if (moves_channels) {
    std::rotate(margins.before + 1, margins.before + 2, margins.before + x.dim());
    std::rotate(margins.after + 1, margins.after + 2, margins.after + x.dim());
    x = x.movedim(1, -1);
  }
  std::vector<int64_t> counts;
  for (int64_t d = x.dim(); d-- > 0;) {
    const int64_t before = margins.before[d], after = margins.after[d], size = x.size(d);
    counts.insert(counts.end(), {before, after});
    if (mode == Padding::kConstant || before + after == 0) continue;
    if (size == 0) stop("only a constant can pad an axis that is empty");
    x = cat({margin(x, d, -before, 0, mode), x, margin(x, d, size, size + after, mode)}, d);
  }
  if (mode == Padding::kConstant && std::ranges::any_of(counts, [](int64_t count) { return count > 0; })) {
    x = pad(x, counts, "constant", value);
  }
  return moves_channels ? x.movedim(-1, 1) : x;
}

Run prepare_pad(Setup& node) {
  const auto mode = static_cast<Padding>(node.choice("mode", {"constant", "reflect", "edge", "wrap"}));
  const float fallback = node.opset() < 11 ? node.real("value", 0) : 0;
  return [mode, fallback, listed = attribute_or_input(node, "pads", 11)](Call& c) {
    const Tensor x = c[0];
    const Shape axes = distinct_axes(c.has(3) ? c.integers(3) : first_axes(x.dim()), x.dim());
    const std::vector<int64_t> pads = listed(c);
    if (pads.size() != 2 * axes.size()) stop("there are ", pads.size(), " pads for ", axes.size(), " axes");
    Margins margins;
    for (size_t i = 0; i < axes.size(); ++i) {
      margins.before[axes[i]] = pads[i];
      margins.after[axes[i]] = pads[axes.size() + i];
    }
    const bool has_value = mode == Padding::kConstant && c.has(2) && shape_of(c, 2).numel() > 0;
    c.set(padded(x, margins, mode, has_value ? c.number(2) : fallback));
  };
}

// Of an odd number of elements, the end gains or loses the one more.
Run prepare_center_crop_pad(Setup& node) {
  return [listed = node.integers("axes")](Call& c) {
    const Tensor x = c[0];
    const Shape axes = distinct_axes(listed.empty() ? first_axes(x.dim()) : listed, x.dim());
    const Shape sizes = c.integers(1);
    if (sizes.size() != axes.size()) stop("the shape ", sizes, " does not fit the axes ", axes);
    Margins margins;
    for (size_t i = 0; i < axes.size(); ++i) {
      if (sizes[i] < 0) stop("a size is negative: ", sizes);
      const int64_t gain = sizes[i] - x.size(axes[i]);
      margins.before[axes[i]] = gain / 2;
      margins.after[axes[i]] = gain - gain / 2;
    }
    c.set(padded(x, margins, Padding::kConstant, 0));
  };
}

}  // namespace

WICK_ONNX_OPERATOR(CenterCropPad, 18, {2}, prepare_center_crop_pad);
WICK_ONNX_OPERATOR(Concat, 4, {1, kMany}, prepare_concat);
WICK_ONNX_OPERATOR(Pad, 2, {1, 4}, prepare_pad);
WICK_ONNX_OPERATOR(Slice, 1, {1, 5}, prepare_slice);
WICK_ONNX_OPERATOR(Split, 2, {1, 2, kMany}, prepare_split);

}  // namespace wick::onnx
