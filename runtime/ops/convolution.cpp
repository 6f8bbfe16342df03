// Convolutions: checks their arguments, and records the three kernels as each other's gradients.
#include "kernels/conv/conv.h"

#include <array>
#include <limits>

#include "runtime/autograd/views.h"
#include "runtime/op.h"
#include "wick/ops.h"

namespace wick {
namespace {

// The sum of y * conv(x, weight) is linear in each of the three, and each kernel gives its gradient with respect to
// one. So the gradient of any kernel is another, with the upstream gradient in the place of the result.
enum Role : uint8_t { kX, kWeight, kY };
using Trio = std::array<Tensor, 3>;

Shape sizes_of(Role role, const kernels::ConvShape& s) {
  if (role == kWeight) return {s.groups * s.out_channels, s.in_channels, s.rows.taps, s.columns.taps};
  if (role == kX) return {s.batch, s.groups * s.in_channels, s.rows.input, s.columns.input};
  return {s.batch, s.groups * s.out_channels, s.rows.output, s.columns.output};
}

MemoryFormat kernel_format(Role role) {
  return role == kWeight ? MemoryFormat::Contiguous : MemoryFormat::ChannelsLast;
}

Tensor for_kernel(Role role, const Tensor& tensor) {
  return tensor.defined() ? tensor.contiguous(kernel_format(role)) : tensor;
}

// Computes the one of `given` that is undefined. Images come back in `format`. The gradients follow the forward pass in
// using Winograd's algorithm or not, wherever and whenever they run.
Tensor convolve(const Op& op, const kernels::ConvShape& shape, const Trio& given, const Tensor& bias,
                MemoryFormat format, bool winograd) {
  const Role role = !given[kX].defined() ? kX : !given[kY].defined() ? kY : kWeight;
  const Tensor x = for_kernel(kX, given[kX]);
  const Tensor weight = for_kernel(kWeight, given[kWeight]);
  const Tensor y = for_kernel(kY, given[kY]);
  Tensor result = op.empty(sizes_of(role, shape), (role == kX ? y : x).dtype(), kernel_format(role));
  op.run(role == kY   ? kernels::conv
         : role == kX ? kernels::conv_input_gradient
                      : kernels::conv_weight_gradient,
         {shape, input(x), input(weight), input(y), input(bias.defined() ? bias.detach().contiguous() : bias),
          output(result), winograd});
  if (role != kWeight && format != kernel_format(role)) result = result.clone(format);

  // Each of the two inputs is read only for the gradient of the other.
  const auto tracked = [](const Tensor& t) { return t.defined() && t.requires_grad(); };
  const std::array saved = {Saved(x, role != kX && (tracked(weight) || tracked(y))),
                            Saved(weight, role != kWeight && (tracked(x) || tracked(y))),
                            Saved(y, role != kY && (tracked(x) || tracked(weight)))};
  return op.record(result, {x, weight, y, bias}, [=](const Tensor& upstream, const Node& node) {
    const Tensor gradient = for_kernel(role, upstream);
    Grads grads(4);
    for (const Role wanted : {kX, kWeight, kY}) {
      if (wanted == role || !node.needs(wanted)) continue;
      const size_t other = kX + kWeight + kY - role - wanted;
      Trio next;
      next[role] = gradient;
      next[other] = *saved[other];
      grads[wanted] = convolve(op, shape, next, {}, format, winograd);
    }
    if (node.needs(3)) grads[3] = sum(gradient.permute({0, 2, 3, 1}), {0, 1, 2});
    return grads;
  });
}

// What the three ops take beside their tensors.
struct Options {
  size_t dims;
  bool transposed;
  Shape stride;
  Shape padding;
  Shape dilation;
  Shape output_padding;
  int64_t groups;
};

// One spatial dimension's value of an option. The upper bound keeps the kernels' products within 64 bits.
int64_t setting(const Op& op, const char* name, const Shape& values, size_t dims, size_t dim, int64_t least) {
  constexpr int64_t kMost = std::numeric_limits<int32_t>::max();
  if (values.size() != 1 && values.size() != dims) {
    op.fail("the ", name, " must be one number", dims > 1 ? " or two" : "", ", got ", values);
  }
  const int64_t value = values[values.size() == 1 ? 0 : dim];
  if (value < least || value > kMost) op.fail("the ", name, " must be from ", least, " to ", kMost, ", got ", values);
  return value;
}

// The number of pixels from the first to the last of `count` that lie `step` apart. A few of them can be added safely.
int64_t span(const Op& op, int64_t count, int64_t step) {
  if (count - 1 > (int64_t{1} << 60) / step) op.fail(count, " pixels that lie ", step, " apart span too many");
  return (count - 1) * step + 1;
}

kernels::ConvAxis axis_of(const Op& op, const Tensor& input, const Tensor& weight, const Options& options, size_t dim) {
  const int64_t from_end = static_cast<int64_t>(dim) - static_cast<int64_t>(options.dims);
  const int64_t size = input.size(from_end);
  kernels::ConvAxis axis = {.input = size,
                            .output = size,
                            .taps = weight.size(from_end),
                            .stride = setting(op, "stride", options.stride, options.dims, dim, 1),
                            .padding = setting(op, "padding", options.padding, options.dims, dim, 0),
                            .dilation = setting(op, "dilation", options.dilation, options.dims, dim, 1)};
  if (axis.taps == 0) op.fail("the weight ", weight.sizes(), " has an empty kernel");
  if (size == 0) op.fail("the input ", input.sizes(), " has no pixels");
  const int64_t window = span(op, axis.taps, axis.dilation);
  if (!options.transposed) {
    const int64_t padded = span(op, size, 1) + 2 * axis.padding;
    if (padded < window) {
      op.fail("the kernel of the weight ", weight.sizes(), " spans ", window, " pixels, but the input ", input.sizes(),
              " has only ", padded, " with its padding");
    }
    axis.output = (padded - window) / axis.stride + 1;
    return axis;
  }
  const int64_t extra = setting(op, "output_padding", options.output_padding, options.dims, dim, 0);
  if (extra >= axis.stride && extra >= axis.dilation) {
    op.fail("the output_padding ", options.output_padding, " must be less than the stride ", options.stride,
            " or the dilation ", options.dilation);
  }
  axis.input = span(op, size, axis.stride) + window - 1 + extra - 2 * axis.padding;
  if (axis.input < 1) op.fail("the padding ", options.padding, " leaves nothing of the result for ", input.sizes());
  return axis;
}

kernels::ConvShape shape_of(const Op& op, const Tensor& input, const Tensor& weight, const Options& options) {
  const auto rank = static_cast<int64_t>(options.dims) + 2;
  if (weight.dim() != rank || (input.dim() != rank && input.dim() != rank - 1)) {
    op.fail("expected an input of ", rank - 1, " or ", rank, " dimensions and a weight of ", rank, ", got ",
            input.sizes(), " and ", weight.sizes());
  }
  const int64_t groups = options.groups;
  if (groups < 1 || weight.size(0) % groups != 0) {
    op.fail("the first dimension of the weight ", weight.sizes(), " cannot be cut into ", groups, " groups");
  }
  const int64_t x_channels = Shape{groups, weight.size(1)}.numel();
  const int64_t wanted = options.transposed ? weight.size(0) : x_channels;
  if (input.size(1 - rank) != wanted) {
    op.fail("the weight ", weight.sizes(), groups > 1 ? concat(" in ", groups, " groups") : "", " takes ", wanted,
            " channels, but the input ", input.sizes(), " has ", input.size(1 - rank));
  }
  return {.batch = input.dim() == rank ? input.size(0) : 1,
          .groups = groups,
          .in_channels = weight.size(1),
          .out_channels = weight.size(0) / groups,
          .rows = options.dims == 2 ? axis_of(op, input, weight, options, 0) : kernels::ConvAxis(),
          .columns = axis_of(op, input, weight, options, options.dims - 1)};
}

Tensor convolution(const char* name, const Tensor& input, const Tensor& weight, const Tensor& bias,
                   const Options& options) {
  const Op op(name, input, Precision::kLow);
  op.check_floating(input);
  op.check(weight);
  const kernels::ConvShape shape = shape_of(op, input, weight, options);
  Tensor image = op.cast(input);
  Tensor w = op.cast(weight);
  const Tensor b = op.cast(bias);
  if (b.defined() && b.sizes() != Shape(sizes_of(options.transposed ? kX : kY, shape)[1])) {
    op.fail("the bias ", b.sizes(), " does not match the weight ", weight.sizes());
  }
  for (const Tensor& t : {w, b}) {
    if (t.defined() && t.dtype() != image.dtype()) op.fail("the dtypes differ: ", image.dtype(), " and ", t.dtype());
  }

  // A sequence is an image of one row.
  const bool batched = input.dim() == weight.dim();
  if (!batched) image = image.unsqueeze(0);
  if (options.dims == 1) image = image.unsqueeze(2);
  if (options.dims == 1) w = w.unsqueeze(2);
  const MemoryFormat format = input.suggest_memory_format() == MemoryFormat::ChannelsLast
                                  ? MemoryFormat::ChannelsLast
                                  : weight.suggest_memory_format();
  const Trio given = options.transposed ? Trio{{{}, w, image}} : Trio{image, w, {}};
  Tensor result = convolve(op, shape, given, b, format, is_winograd_enabled());
  if (options.dims == 1) result = as_new_tensor(result.squeeze(2));
  return batched ? result : as_new_tensor(result.squeeze(0));
}

}  // namespace

Tensor conv1d(const Tensor& input, const Tensor& weight, const Tensor& bias, const Shape& stride, const Shape& padding,
              const Shape& dilation, int64_t groups) {
  return convolution("conv1d", input, weight, bias, {1, false, stride, padding, dilation, 0, groups});
}

Tensor conv2d(const Tensor& input, const Tensor& weight, const Tensor& bias, const Shape& stride, const Shape& padding,
              const Shape& dilation, int64_t groups) {
  return convolution("conv2d", input, weight, bias, {2, false, stride, padding, dilation, 0, groups});
}

Tensor conv_transpose2d(const Tensor& input, const Tensor& weight, const Tensor& bias, const Shape& stride,
                        const Shape& padding, const Shape& output_padding, int64_t groups, const Shape& dilation) {
  return convolution("conv_transpose2d", input, weight, bias,
                     {2, true, stride, padding, dilation, output_padding, groups});
}

Tensor conv_transpose1d(const Tensor& input, const Tensor& weight, const Tensor& bias, const Shape& stride,
                        const Shape& padding, const Shape& output_padding, int64_t groups, const Shape& dilation) {
  return convolution("conv_transpose1d", input, weight, bias,
                     {1, true, stride, padding, dilation, output_padding, groups});
}

}  // namespace wick
