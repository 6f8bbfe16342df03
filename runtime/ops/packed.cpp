// Layers with packed weights, composed from plain ops.
#include "wick/packed.h"

#include <mutex>

#include "wick/modes.h"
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

Tensor finish(Tensor y, const PackedEpilogue& e, const Tensor& residual) {
  if (residual.defined() && e.residual_first) y = y + residual;
  y = activate(y, e);
  if (e.scale != 1 || e.shift != 0) y = y * e.scale + e.shift;
  return residual.defined() && !e.residual_first ? y + residual : y;
}

}  // namespace

struct PackedConv2d::State {
  WeightReader read;
  Tensor weight, bias;
  PackedConvOptions options;
  std::once_flag once;
};

PackedConv2d::PackedConv2d(WeightReader weight, const Shape& /*weight_shape*/, const Tensor& bias,
                           const PackedConvOptions& options)
    : state_(new State{std::move(weight), {}, bias, options, {}}) {}

Tensor PackedConv2d::operator()(const Tensor& input, const Margins& p, const Tensor& residual) const {
  State& s = *state_;
  const NoGradGuard no_grad;
  std::call_once(s.once, [&] { s.weight = s.read(); });
  const Tensor x = pad(input, {p.left, p.right, p.top, p.bottom}).contiguous(MemoryFormat::ChannelsLast);
  return finish(conv2d(x, s.weight, s.bias, s.options.stride, 0, s.options.dilation, s.options.groups),
                s.options.epilogue, residual);
}

struct PackedLinear::State {
  WeightReader read;
  Tensor weight, bias;
  PackedEpilogue epilogue;
  std::once_flag once;
};

PackedLinear::PackedLinear(WeightReader weight, const Shape& /*weight_shape*/, const Tensor& bias,
                           const PackedEpilogue& epilogue)
    : state_(new State{std::move(weight), {}, bias, epilogue, {}}) {}

Tensor PackedLinear::operator()(const Tensor& input, const Tensor& residual) const {
  State& s = *state_;
  const NoGradGuard no_grad;
  std::call_once(s.once, [&] { s.weight = s.read(); });
  return finish(linear(input, s.weight, s.bias), s.epilogue, residual);
}

}  // namespace wick
