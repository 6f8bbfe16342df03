// Convolutions. wick's have one or two spatial dimensions: any further one goes into the batch, and its taps into the
// channels.
#include "onnx/operators/convolution.h"

#include <algorithm>

#include "onnx/fusions/fusions.h"
#include "onnx/operators/layer.h"
#include "onnx/operators/row.h"

namespace wick::onnx {
namespace {

Tensor convolve_transposed(const Tensor& x, const Tensor& weight, const Tensor& bias, const WindowAxes& axes,
                           int64_t groups) {
  if (axes.size() > 2) {
    const WindowAxis& depth = axes[0];
    const Tensor planes = convolve_transposed(x.transpose(1, 2).flatten(0, 1), weight.flatten(1, 2), {},
                                              {axes.begin() + 1, axes.end()}, groups);
    const Tensor taps =
        planes.unflatten(1, {planes.size(1) / depth.kernel, depth.kernel}).unflatten(0, {x.size(0), depth.windows});
    return plus_bias(scatter_taps(taps.transpose(1, 2), 2, depth), bias);
  }
  const auto run = [&](const Tensor& b, const Shape& padding, const Shape& output_padding) {
    return (axes.size() == 1 ? conv_transpose1d : conv_transpose2d)(x, weight, b, each(axes, &WindowAxis::stride),
                                                                    padding, output_padding, groups,
                                                                    each(axes, &WindowAxis::dilation));
  };
  if (std::ranges::all_of(axes, [](auto& a) { return a.before >= a.after && a.before - a.after < a.stride; })) {
    Shape output_padding;
    for (const WindowAxis& axis : axes) output_padding.push_back(axis.before - axis.after);
    return run(bias, each(axes, &WindowAxis::before), output_padding);
  }
  Tensor y = run({}, 0, 0);
  for (int64_t d = 0; d < std::ssize(axes); ++d) y = pad_along(y, d + 2, -axes[d].before, -axes[d].after);
  return plus_bias(y, bias);
}

Run prepare_conv(Setup& node) {
  return [windows = Windows(node), groups = read_groups(node)](Call& c) {
    c.set(convolve(c[0], c[1], c[2], windows.over(c[0].sizes(), c[1].sizes()), groups));
  };
}

Run prepare_conv_transpose(Setup& node) {
  return [windows = Windows(node, Windows::kTransposed), groups = read_groups(node)](Call& c) {
    c.set(convolve_transposed(c[0], c[1], c[2], windows.under(c[0].sizes(), c[1].sizes()), groups));
  };
}

// The blocks' sizes are inputs here, so only the strides, dilations and pads come from the node.
Run prepare_col2im(Setup& node) {
  if (node.has("kernel_shape") || node.has("auto_pad")) node.refuse("with kernel_shape or auto_pad");
  return [windows = Windows(node)](Call& c) {
    const Tensor columns = c[0];
    Shape image = c.integers(1);
    Shape block = c.integers(2);
    for (Shape* shape : {&image, &image, &block, &block}) shape->insert(0, 1);
    const WindowAxes axes = windows.over(image, block);
    int64_t taps = block.numel();
    int64_t count = each(axes, &WindowAxis::windows).numel();
    if (columns.dim() != 3 || columns.size(1) % taps != 0 || columns.size(2) != count) {
      stop("an image of ", image.slice(2), " has ", count, " blocks of ", taps,
           " pixels, which does not fit the input ", columns.sizes());
    }
    image[0] = columns.size(0);
    image[1] = columns.size(1) / taps;
    // Each turn moves one dimension from the taps and the blocks to the image: [done, taps left, blocks left].
    Tensor y = columns.reshape({image[0] * image[1], taps, count});
    for (const WindowAxis& axis : axes) {
      taps /= axis.kernel;
      count /= axis.windows;
      const Tensor split = y.reshape({y.size(0), axis.kernel, taps, axis.windows, count});
      y = scatter_taps(split.permute({0, 3, 1, 2, 4}), 1, axis).flatten(0, 1);
    }
    c.set(y.reshape(image));
  };
}

}  // namespace

int64_t read_groups(Setup& node) {
  const int64_t groups = node.integer("group", 1);
  if (groups < 1) node.refuse("with group = ", groups);
  return groups;
}

Tensor convolve(const Tensor& x, const Tensor& weight, const Tensor& bias, WindowAxes axes, int64_t groups) {
  if (axes.size() > 2) {
    const WindowAxis depth = axes[0];
    axes.erase(axes.begin());
    const Tensor planes = gather_taps(x, 2, depth).transpose(1, 2).flatten(2, 3).flatten(0, 1);
    const Tensor y = convolve(planes, weight.flatten(1, 2), bias, std::move(axes), groups);
    return y.unflatten(0, {x.size(0), depth.windows}).transpose(1, 2);
  }
  // The kernel pads both ends alike, and what one end has more is added here.
  Shape padding;
  std::vector<int64_t> more;
  for (const WindowAxis& axis : axes) {
    padding.push_back(std::min(axis.before, axis.after));
    more.insert(more.begin(), {axis.before - padding.back(), axis.after - padding.back()});
  }
  const Tensor padded = std::ranges::max(more) > 0 ? pad(x, more) : x;
  return (axes.size() == 1 ? conv1d : conv2d)(padded, weight, bias, each(axes, &WindowAxis::stride), padding,
                                              each(axes, &WindowAxis::dilation), groups);
}

WICK_ONNX_OPERATOR(Col2Im, 18, {3}, prepare_col2im);
WICK_ONNX_OPERATOR(Conv, 1, {2, 3}, prepare_conv, fuse_conv);
WICK_ONNX_OPERATOR(ConvTranspose, 1, {2, 3}, prepare_conv_transpose, fuse_conv_transpose);

}  // namespace wick::onnx
