// Layers with packed weights: checks their arguments, packs at the first call, and runs the kernel or the plain ops.
#include "wick/packed.h"

#include <limits>
#include <mutex>

#include "kernels/packed/packed.h"
#include "runtime/op.h"
#include "wick/ops.h"

namespace wick {
namespace {

Tensor activate(const Tensor& x, const PackedEpilogue& e) {
  switch (e.activation) {
    case Pointwise::kNone: return x;
    case Pointwise::kRelu: return relu(x);
    case Pointwise::kClip: return clamp(x, e.alpha, e.beta);
    case Pointwise::kLeakyRelu: return leaky_relu(x, e.alpha);
    case Pointwise::kHardSigmoid: return clamp(x * e.alpha + e.beta, 0, 1);
    case Pointwise::kHardSwish: return x * clamp(x * e.alpha + e.beta, 0, 1);
    case Pointwise::kSigmoid: return sigmoid(x);
    case Pointwise::kSilu: return silu(x);
    case Pointwise::kTanh: return tanh(x);
    case Pointwise::kGelu: return gelu(x);
    default: return gelu(x, "tanh");
  }
}

// The epilogue in plain ops.
Tensor finish(Tensor y, const PackedEpilogue& e, const Tensor& residual) {
  if (residual.defined() && e.residual_first) y = y + residual;
  y = activate(y, e);
  if (e.scale != 1 || e.shift != 0) y = y * e.scale + e.shift;
  return residual.defined() && !e.residual_first ? y + residual : y;
}

// The upper bound keeps the kernel's products within 64 bits.
int64_t setting(const char* layer, const char* name, int64_t value, int64_t least) {
  constexpr int64_t kMost = std::numeric_limits<int32_t>::max();
  if (value < least || value > kMost)
    fail(layer, "the ", name, " must be from ", least, " to ", kMost, ", got ", value);
  return value;
}

kernels::ConvAxis axis_of(const char* layer, const Shape& weight, const PackedConvOptions& options, size_t dim) {
  const auto of = [&](const char* name, const Shape& values) {
    if (values.size() != 1 && values.size() != 2) fail(layer, "the ", name, " must be one number or two, got ", values);
    return setting(layer, name, values[values.size() == 1 ? 0 : dim], 1);
  };
  return {.taps = setting(layer, "size of the kernel", weight[2 + dim], 1),
          .stride = of("stride", options.stride),
          .dilation = of("dilation", options.dilation)};
}

void fit_axis(const Op& op, kernels::ConvAxis& axis, int64_t size, int64_t before, int64_t after) {
  axis.input = setting(op.name(), "size of the image", size, 0);
  axis.padding = setting(op.name(), "padding", before, 0);
  const int64_t padded = size + before + setting(op.name(), "padding", after, 0);
  const int64_t window = (axis.taps - 1) * axis.dilation + 1;
  if (padded < window) op.fail("the kernel spans ", window, " pixels, but the input has ", padded, " with its padding");
  axis.output = (padded - window) / axis.stride + 1;
}

const float* floats(const Tensor& tensor) { return static_cast<const float*>(input(tensor).data); }

}  // namespace

// What the copies of a layer share.
class PackedLayer {
 public:
  PackedLayer(const char* name, WeightReader read, const Shape& weight_shape, const Tensor& bias,
              const kernels::ConvShape& sizes, const PackedConvOptions& given)
      : shape(sizes), options(given), name_(name), read_(std::move(read)), weight_shape_(weight_shape), bias_(bias) {
    if (bias.defined() && bias.sizes() != Shape(weight_shape[0])) {
      fail(name, "the bias ", bias.sizes(), " does not match the weight ", weight_shape);
    }
  }

  void check(const Op& op, const Tensor& x, int64_t dim, const Tensor& residual, const Shape& result) const {
    if (x.size(dim) != shape.groups * shape.in_channels) {
      op.fail("the weight ", weight_shape_, " takes ", shape.groups * shape.in_channels, " channels, but the input ",
              x.sizes(), " has ", x.size(dim));
    }
    if (!residual.defined()) return;
    op.check(residual);
    if (residual.sizes() != result) op.fail("the residual ", residual.sizes(), " does not match the result ", result);
  }

  // Whether the kernel serves the call. If not, the plain ops do.
  bool has_kernel(const Tensor& x, const Tensor& residual) const {
    return x.device().is_cpu() && x.dtype() == kFloat32 && (!residual.defined() || residual.dtype() == kFloat32) &&
           x.numel() > 0 && weight_shape_.numel() > 0 && kernels::best_cpu_backend() != kernels::Backend::kEigen;
  }

  void run(const Op& op, const kernels::ConvShape& sizes, const Tensor& x, bool planar, const Tensor& residual,
           const Tensor& y) {
    const kernels::Panels panels = weight_panels(shape);
    std::call_once(packed_once_, [&] { pack(panels); });
    op.run(kernels::packed_conv,
           {sizes, floats(x), floats(packed_), floats(packed_) + panels.floats(), floats(residual),
            static_cast<float*>(output(y).data), options.epilogue, planar, options.winograd});
  }

  // For the plain ops.
  Tensor weight(const Tensor& like) {
    std::call_once(plain_once_, [&] { plain_ = read().to(like.device()); });
    return plain_.to(like.device()).to(like.dtype());
  }
  Tensor bias(const Tensor& like) const { return bias_.defined() ? bias_.to(like.device()).to(like.dtype()) : bias_; }

  const kernels::ConvShape shape;  // without the sizes of an image
  const PackedConvOptions options;

 private:
  Tensor read() const {
    const Tensor weight = read_();
    if (weight.sizes() != weight_shape_) fail(name_, "expected a weight ", weight_shape_, ", got ", weight.sizes());
    return weight.detach();
  }

  void pack(const kernels::Panels& panels) {
    const Tensor weight = read().to(kCPU).to(kFloat32).reshape({weight_shape_[0], panels.depth});
    const Tensor bias = bias_.defined() ? bias_.to(kCPU).to(kFloat32) : zeros({weight_shape_[0]});
    packed_ = empty({panels.floats() + bias_panels(shape).floats()});
    auto* to = static_cast<float*>(output(packed_).data);
    const CpuContext context;
    pack_weight(context, {input(weight), weight.stride(0), weight.stride(1)}, panels, to);
    pack_weight(context, {input(bias), bias.stride(0)}, bias_panels(shape), to + panels.floats());
  }

  const char* name_;
  WeightReader read_;
  Shape weight_shape_;
  Tensor bias_;
  Tensor packed_;  // the weight and then the bias
  Tensor plain_;
  std::once_flag packed_once_;
  std::once_flag plain_once_;
};

PackedConv2d::PackedConv2d(WeightReader weight, const Shape& weight_shape, const Tensor& bias,
                           const PackedConvOptions& options) {
  constexpr const char* kName = "PackedConv2d";
  if (weight_shape.size() != 4) fail(kName, "expected a weight of 4 dimensions, got ", weight_shape);
  const int64_t groups = setting(kName, "number of groups", options.groups, 1);
  if (weight_shape[0] % groups != 0) {
    fail(kName, "the first dimension of the weight ", weight_shape, " cannot be cut into ", groups, " groups");
  }
  const kernels::ConvShape shape = {.groups = groups,
                                    .in_channels = setting(kName, "number of channels", weight_shape[1], 0),
                                    .out_channels = weight_shape[0] / groups,
                                    .rows = axis_of(kName, weight_shape, options, 0),
                                    .columns = axis_of(kName, weight_shape, options, 1)};
  layer_ = std::make_shared<PackedLayer>(kName, std::move(weight), weight_shape, bias, shape, options);
}

Tensor PackedConv2d::operator()(const Tensor& input, const Margins& padding, const Tensor& residual) const {
  const NoGradGuard no_grad;
  const Op op("packed_conv2d", input);
  op.check_floating(input);
  if (input.dim() != 4) op.fail("expected an input of 4 dimensions, got ", input.sizes());
  kernels::ConvShape s = layer_->shape;
  s.batch = input.size(0);
  fit_axis(op, s.rows, input.size(2), padding.top, padding.bottom);
  fit_axis(op, s.columns, input.size(3), padding.left, padding.right);
  const Shape sizes = {s.batch, s.groups * s.out_channels, s.rows.output, s.columns.output};
  layer_->check(op, input, 1, residual, sizes);

  constexpr MemoryFormat kLast = MemoryFormat::ChannelsLast;
  if (!layer_->has_kernel(input, residual)) {
    const PackedConvOptions& o = layer_->options;
    const bool even = padding.top == padding.bottom && padding.left == padding.right && input.numel() > 0;
    const Tensor x = even ? input : pad(input, {padding.left, padding.right, padding.top, padding.bottom});
    const WinogradGuard winograd(o.winograd);
    const Tensor y = conv2d(x.contiguous(kLast), layer_->weight(x), layer_->bias(x), o.stride,
                            even ? Shape{padding.top, padding.left} : Shape(0), o.dilation, o.groups);
    return finish(y, o.epilogue, residual).contiguous(kLast);
  }
  // A few planes, or a few short ones, are read as quickly as they could be transposed.
  const bool planar = (input.size(1) <= 8 || input.numel() <= 4096) && !is_depthwise(s) &&
                      !input.is_contiguous(kLast) && input.is_contiguous();
  Tensor y = op.empty(sizes, kFloat32, kLast);
  layer_->run(op, s, planar ? input : input.contiguous(kLast), planar,
              residual.defined() ? residual.contiguous(kLast) : residual, y);
  return y;
}

PackedLinear::PackedLinear(WeightReader weight, const Shape& weight_shape, const Tensor& bias,
                           const PackedEpilogue& epilogue) {
  constexpr const char* kName = "PackedLinear";
  if (weight_shape.size() != 2) fail(kName, "expected a weight of 2 dimensions, got ", weight_shape);
  const kernels::ConvShape shape = {.in_channels = weight_shape[1], .out_channels = weight_shape[0]};
  layer_ = std::make_shared<PackedLayer>(kName, std::move(weight), weight_shape, bias, shape,
                                         PackedConvOptions{.epilogue = epilogue});
}

Tensor PackedLinear::operator()(const Tensor& input, const Tensor& residual) const {
  const NoGradGuard no_grad;
  const Op op("packed_linear", input);
  op.check_floating(input);
  if (input.dim() == 0) op.fail("the input has no dimensions");
  kernels::ConvShape s = layer_->shape;
  Shape sizes = input.sizes();
  sizes[sizes.size() - 1] = s.out_channels;
  layer_->check(op, input, -1, residual, sizes);
  if (!layer_->has_kernel(input, residual)) {
    return finish(linear(input, layer_->weight(input), layer_->bias(input)), layer_->options.epilogue, residual);
  }
  s.columns.input = s.columns.output = input.numel() / s.in_channels;
  Tensor y = op.empty(sizes, kFloat32);
  layer_->run(op, s, input.contiguous(), false, residual.defined() ? residual.contiguous() : residual, y);
  return y;
}

}  // namespace wick
