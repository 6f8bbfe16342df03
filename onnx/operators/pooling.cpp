// Pools. What wick's own cannot do is done one dimension at a time, since sums and maxima over a box are separable.
#include <algorithm>
#include <cmath>

#include "onnx/operators/layer.h"
#include "onnx/operators/row.h"
#include "onnx/operators/window.h"

namespace wick::onnx {
namespace {

// The ceil_mode, if there is one, with which wick's pools have these windows when they pad both ends by `before`.
std::optional<bool> native_ceil_mode(const WindowAxes& axes) {
  for (const bool ceil_mode : {false, true}) {
    const auto fits = [&](const WindowAxis& a) {
      const int64_t slack = a.size + 2 * a.before - a.reach() + (ceil_mode ? a.stride - 1 : 0);
      const bool starts_outside = ceil_mode && slack / a.stride * a.stride >= a.size + a.before;
      return a.before <= a.kernel / 2 && slack >= 0 && slack / a.stride + (starts_outside ? 0 : 1) == a.windows;
    };
    if (axes.size() <= 2 && std::ranges::all_of(axes, fits)) return ceil_mode;
  }
  return {};
}

Tensor native_max_pool(Tensor x, WindowAxes axes) {
  const std::optional<bool> ceil_mode = native_ceil_mode(axes);
  for (int64_t d = 0; !ceil_mode && d < std::ssize(axes); ++d) {
    x = pad_along(x, d + 2, axes[d].before, axes[d].extent() - axes[d].before - axes[d].size, -INFINITY);
    axes[d].before = 0;
  }
  return (axes.size() == 1 ? max_pool1d : max_pool2d)(x, each(axes, &WindowAxis::kernel),
                                                      each(axes, &WindowAxis::stride), each(axes, &WindowAxis::before),
                                                      each(axes, &WindowAxis::dilation), ceil_mode.value_or(false));
}

// The number of each element of [N, C, ...]. In column-major order, only the spatial dimensions are reversed.
Tensor element_numbers(const Tensor& x, bool column_major) {
  Shape order;
  Shape sizes;
  for (int64_t d = 0; d < x.dim(); ++d) {
    order.push_back(column_major && d >= 2 ? x.dim() + 1 - d : d);
    sizes.push_back(x.size(order.back()));
  }
  return arange(x.numel(), x.device()).view(sizes).permute(order);
}

Run prepare_max_pool(Setup& node) {
  return [windows = Windows(node, Windows::kPool), column_major = node.flag("storage_order")](Call& c) {
    Tensor x = c[0];
    const WindowAxes axes = windows.over(x.sizes());
    if (axes.size() <= 2 && x.is_floating_point() && !c.wants(1)) return c.set(native_max_pool(x, axes));

    // The last dimension goes first, so that the first of equal values in row-major order wins.
    Tensor numbers = c.wants(1) ? element_numbers(x, column_major) : Tensor();
    for (int64_t dim = x.dim() - 1; dim >= 2; --dim) {
      const WindowAxis& axis = axes[dim - 2];
      // A tap in the padding repeats the window's first in the image, so that padding never wins.
      const Tensor places = axis.places(x.device());
      const Tensor inside = logical_and(places >= 0, places < axis.size);
      if (!all(any(inside, 1)).item<bool>()) stop("a window lies wholly in the padding");
      const Tensor index = where(inside, places, amin(where(inside, places, axis.size), 1, true)).flatten();
      const auto taps = [&](const Tensor& t) { return index_select(t, dim, index).unflatten(dim, places.sizes()); };
      const auto [largest, winners] = max(taps(x), dim + 1, true);
      x = largest.squeeze(dim + 1);
      if (numbers.defined()) numbers = gather(taps(numbers), dim + 1, winners).squeeze(dim + 1);
    }
    c.set(x);
    c.set(numbers, 1);
  };
}

Tensor window_sums(Tensor x, const WindowAxes& axes) {
  for (int64_t dim = 2; dim < x.dim(); ++dim) x = sum(gather_taps(x, dim, axes[dim - 2]), dim + 1);
  return x;
}

Run prepare_average_pool(Setup& node) {
  return [windows = Windows(node, Windows::kPool), counts_padding = node.flag("count_include_pad")](Call& c) {
    const Tensor x = c[0];
    const WindowAxes axes = windows.over(x.sizes());
    const auto is_plain = [&](const WindowAxis& a) {
      return a.dilation == 1 && (!counts_padding || a.before == a.after);
    };
    if (const auto ceil_mode = native_ceil_mode(axes); ceil_mode && std::ranges::all_of(axes, is_plain)) {
      const Shape kernel = each(axes, &WindowAxis::kernel);
      const Shape stride = each(axes, &WindowAxis::stride);
      const Shape padding = each(axes, &WindowAxis::before);
      return c.set(axes.size() == 1 ? avg_pool1d(x, kernel, stride, padding, *ceil_mode, counts_padding)
                                    : avg_pool2d(x, kernel, stride, padding, *ceil_mode, counts_padding));
    }
    // What ceil_mode lets hang over the padding is never counted.
    Tensor counts = ones({}, x.options().dtype(kInt64));
    for (const WindowAxis& axis : axes) {
      const Tensor places = axis.places(x.device());
      const Tensor counted =
          counts_padding ? places < axis.size + axis.after : logical_and(places >= 0, places < axis.size);
      counts = counts.unsqueeze(-1) * sum(counted, 1);
    }
    c.set((window_sums(at_least_float32(x), axes) / counts).to(x.dtype()));
  };
}

double read_power(Setup& node) {
  const int64_t p = node.integer("p", 2);
  if (p < 1) node.refuse("with p = ", p);
  return static_cast<double>(p);
}

Run prepare_lp_pool(Setup& node) {
  return [windows = Windows(node, Windows::kPool), p = read_power(node)](Call& c) {
    const Tensor sums = window_sums(pow(abs(at_least_float32(c[0])), p), windows.over(c[0].sizes()));
    c.set(pow(sums, 1 / p).to(c[0].dtype()));
  };
}

// The indices count in the result, whose shape is output_shape or else the one that the windows imply.
Run prepare_max_unpool(Setup& node) {
  if (!node.has("kernel_shape")) node.refuse("without the attribute kernel_shape");
  if (node.has("dilations") || node.has("auto_pad")) node.refuse("with dilations or auto_pad");
  // ONNX's own tests count in the implied shape even then, so a shape from outside the file could mean either.
  if (node.is_fed(2)) node.refuse("with an output_shape that is an input of the graph");
  return [windows = Windows(node)](Call& c) {
    const Tensor x = c[0];
    if (c[1].sizes() != x.sizes()) stop("the indices ", c[1].sizes(), " do not fit the input ", x.sizes());
    Shape shape = c.has(2) ? Shape(c.integers(2)) : each(windows.under(x.sizes()), &WindowAxis::size);
    if (!c.has(2)) {
      shape.insert(0, x.size(1));
      shape.insert(0, x.size(0));
    }
    if (std::ssize(shape) != x.dim()) stop("output_shape ", shape, " does not fit the input ", x.sizes());
    c.set(index_copy(zeros(shape, x.options()).flatten(), 0, c[1].flatten(), x.flatten()).view(shape));
  };
}

template <class Reduce>
void pool_globally(Call& c, const Reduce& reduce) {
  Shape axes;
  for (int64_t axis = 2; axis < c[0].dim(); ++axis) axes.push_back(axis);
  c.set(axes.empty() ? reduce(c[0].unsqueeze(-1), -1).squeeze(-1) : reduce(c[0], axes));
}

void global_average_pool(Call& c) {
  pool_globally(c, [](const Tensor& x, const Shape& axes) { return mean(x, axes, true); });
}

void global_max_pool(Call& c) {
  pool_globally(c, [](const Tensor& x, const Shape& axes) { return amax(x, axes, true); });
}

Run prepare_global_lp_pool(Setup& node) {
  return [p = read_power(node)](Call& c) {
    pool_globally(c, [p](const Tensor& x, const Shape& axes) { return norm(x, p, axes, true); });
  };
}

}  // namespace

WICK_ONNX_OPERATOR(AveragePool, 1, {1}, prepare_average_pool);
WICK_ONNX_OPERATOR(GlobalAveragePool, 1, {1}, plain<global_average_pool>);
WICK_ONNX_OPERATOR(GlobalLpPool, 2, {1}, prepare_global_lp_pool);
WICK_ONNX_OPERATOR(GlobalMaxPool, 1, {1}, plain<global_max_pool>);
WICK_ONNX_OPERATOR(LpPool, 2, {1}, prepare_lp_pool);
WICK_ONNX_OPERATOR(MaxPool, 1, {1, 1, 2}, prepare_max_pool);
WICK_ONNX_OPERATOR(MaxUnpool, 9, {2, 3}, prepare_max_unpool);

}  // namespace wick::onnx
