// Max and average pooling. The kernels take channels-last images, and any other input is copied to that form and back.
#include "runtime/autograd/views.h"
#include "runtime/ops/pool_windows.h"
#include "wick/ops.h"

namespace wick {
namespace {

using kernels::PoolAxis;
using kernels::PoolProblem;

constexpr MemoryFormat kChannelsLast = MemoryFormat::ChannelsLast;

// The sizes of the last `dims` dimensions, after checking the input.
Shape image_sizes(const Op& op, const Tensor& input, int64_t dims) {
  op.check_floating(input);
  if (input.dim() != dims + 1 && input.dim() != dims + 2) {
    op.fail("expected an input ", dims == 1 ? "[N, C, L] or [C, L]" : "[N, C, H, W] or [C, H, W]", ", got ",
            input.sizes());
  }
  const Shape image = input.sizes().slice(input.dim() - dims);
  if (image.numel() == 0) op.fail("the input ", input.sizes(), " has nothing to pool");
  return image;
}

// `axis(image, d)` gives the windows along each dimension. A one-dimensional input is an image of one row.
template <class Axis>
PoolProblem problem_of(const Op& op, const Tensor& input, int64_t dims, const Axis& axis) {
  const Shape image = image_sizes(op, input, dims);
  return {.batch = input.dim() == dims + 2 ? input.size(0) : 1,
          .channels = input.size(-dims - 1),
          .rows = dims == 2 ? axis(image, 0) : PoolAxis(),
          .columns = axis(image, dims - 1)};
}

PoolProblem sliding(const Op& op, const Tensor& input, int64_t dims, const Sliding& windows) {
  return problem_of(op, input, dims, [&](const Shape& image, size_t d) {
    const PoolAxis axis = windows.axis(op, image, d);
    if (axis.padding > axis.kernel / 2) {
      op.fail("the padding ", windows.padding, " is more than half the kernel size ", windows.kernel);
    }
    return axis;
  });
}

PoolProblem adaptive(const Op& op, const Tensor& input, int64_t dims, const Shape& output_size) {
  return problem_of(op, input, dims, [&](const Shape& image, size_t d) {
    return PoolAxis{.size = image[d], .windows = spatial_sizes(op, "output size", output_size, dims, 0)[d]};
  });
}

Shape input_shape(const PoolProblem& p) { return {p.batch, p.channels, p.rows.size, p.columns.size}; }
Shape output_shape(const PoolProblem& p) { return {p.batch, p.channels, p.rows.windows, p.columns.windows}; }

// Runs `pool` on the input as channels-last images, and gives its result the input's rank and format.
template <class Pool>
Tensor as_images(const Tensor& input, int64_t dims, const PoolProblem& p, const Pool& pool) {
  if (input.dim() == 4) {
    const Tensor y = pool(input.contiguous(kChannelsLast));
    return input.suggest_memory_format() == kChannelsLast ? y : y.clone(MemoryFormat::Contiguous);
  }
  Shape shape = input.sizes();
  shape.back() = p.columns.windows;
  if (dims == 2) shape[1] = p.rows.windows;
  return as_new_tensor(pool(input.view(input_shape(p)).contiguous(kChannelsLast)).contiguous().view(shape));
}

Tensor max_pool(const Op& op, const Tensor& input, int64_t dims, const PoolProblem& p) {
  const int64_t taps = p.rows.longest() * p.columns.longest();
  if (taps > INT32_MAX) op.fail("a window in ", input.sizes(), " has more than 2^31 - 1 elements");
  return as_images(input, dims, p, [&](const Tensor& x) {
    const Tensor y = op.empty(output_shape(p), x.dtype(), kChannelsLast);
    const DType smallest = taps <= 256 ? kUInt8 : kInt32;
    const Tensor winners = should_record({&x, 1}) ? op.empty(y.sizes(), smallest, kChannelsLast) : Tensor();
    op.run(kernels::max_pool, {p, wick::input(x), output(y), output(winners)});
    return op.record(y, {x}, [op, p, winners = Saved(winners)](const Tensor& dy) {
      op.refuse_second_derivative();
      const Tensor dx = op.empty(input_shape(p), dy.dtype(), kChannelsLast);
      op.run(kernels::max_pool_backward,
             {p, wick::input(*winners), wick::input(dy.contiguous(kChannelsLast)), output(dx)});
      return Grads{dx};
    });
  });
}

// Averaging is linear, so it and its backward pass are each other's gradient.
Tensor average(const Op& op, const Tensor& from, const PoolProblem& p, kernels::Divisor divisor, bool backward) {
  const Tensor in = from.contiguous(kChannelsLast);
  const Tensor out = op.empty(backward ? input_shape(p) : output_shape(p), in.dtype(), kChannelsLast);
  op.run(backward ? kernels::average_pool_backward : kernels::average_pool, {p, divisor, input(in), output(out)});
  return op.record(out, {in}, [=](const Tensor& d_out) { return Grads{average(op, d_out, p, divisor, !backward)}; });
}

Tensor average_pool(const Op& op, const Tensor& input, int64_t dims, const PoolProblem& p,
                    kernels::Divisor divisor = {}) {
  return as_images(input, dims, p, [&](const Tensor& x) { return average(op, x, p, divisor, false); });
}

}  // namespace

Tensor max_pool1d(const Tensor& input, const Shape& kernel_size, const Shape& stride, const Shape& padding,
                  const Shape& dilation, strict::Bool ceil_mode) {
  const Op op("max_pool1d", input);
  return max_pool(op, input, 1, sliding(op, input, 1, {kernel_size, stride, padding, dilation, ceil_mode}));
}

Tensor max_pool2d(const Tensor& input, const Shape& kernel_size, const Shape& stride, const Shape& padding,
                  const Shape& dilation, strict::Bool ceil_mode) {
  const Op op("max_pool2d", input);
  return max_pool(op, input, 2, sliding(op, input, 2, {kernel_size, stride, padding, dilation, ceil_mode}));
}

Tensor avg_pool1d(const Tensor& input, const Shape& kernel_size, const Shape& stride, const Shape& padding,
                  strict::Bool ceil_mode, strict::Bool count_include_pad) {
  const Op op("avg_pool1d", input);
  const PoolProblem p = sliding(op, input, 1, {kernel_size, stride, padding, 1, ceil_mode});
  return average_pool(op, input, 1, p, {count_include_pad});
}

Tensor avg_pool2d(const Tensor& input, const Shape& kernel_size, const Shape& stride, const Shape& padding,
                  strict::Bool ceil_mode, strict::Bool count_include_pad, strict::OptionalInt divisor_override) {
  const Op op("avg_pool2d", input);
  if (divisor_override == 0) op.fail("the divisor must not be 0");
  const PoolProblem p = sliding(op, input, 2, {kernel_size, stride, padding, 1, ceil_mode});
  return average_pool(op, input, 2, p, {count_include_pad, divisor_override.value_or(0)});
}

Tensor adaptive_avg_pool1d(const Tensor& input, const Shape& output_size) {
  const Op op("adaptive_avg_pool1d", input);
  return average_pool(op, input, 1, adaptive(op, input, 1, output_size));
}

Tensor adaptive_avg_pool2d(const Tensor& input, const Shape& output_size) {
  const Op op("adaptive_avg_pool2d", input);
  return average_pool(op, input, 2, adaptive(op, input, 2, output_size));
}

Tensor adaptive_max_pool1d(const Tensor& input, const Shape& output_size) {
  const Op op("adaptive_max_pool1d", input);
  return max_pool(op, input, 1, adaptive(op, input, 1, output_size));
}

Tensor adaptive_max_pool2d(const Tensor& input, const Shape& output_size) {
  const Op op("adaptive_max_pool2d", input);
  return max_pool(op, input, 2, adaptive(op, input, 2, output_size));
}

}  // namespace wick
