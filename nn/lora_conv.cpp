// Runs and merges the update of a convolution.
#include "nn/lora_conv.h"

#include <typeinfo>

#include "nn/steps.h"
#include "wick/modes.h"
#include "wick/nn/init.h"

namespace wick::nn::lora {

const Conv2d* as_plain_conv(const Module& module) {
  const auto* conv = typeid(module) == typeid(Conv2d) ? static_cast<const Conv2d*>(&module) : nullptr;
  return conv != nullptr && conv->options().groups == 1 ? conv : nullptr;
}

Tensor conv_update(const Conv2d& base, const Tensor& x, const Update& update) {
  const Tensor input = dropout(autocast_dtype() ? x : x.to(update.a.dtype()), update.dropout, update.is_training());
  return conv2d(convolve(input, update.a, {}, base.options()) * update.scale, update.b);
}

std::shared_ptr<Module> merged_conv(const Conv2d& base, const Update& update) {
  const Shape& shape = base.weight.sizes();
  const init::SkipGuard skip;
  const auto merged = std::make_shared<Conv2d>(shape[1], shape[0], shape.slice(2), base.options());
  merged->requires_grad_(false);
  merged->to(TensorOptions(base.weight.device()).dtype(base.weight.dtype()));
  // A few filters at a time, so that the update is never held whole beside the two weights.
  constexpr int64_t kFilters = 32;
  for (int64_t first = 0; first < shape[0]; first += kFilters) {
    const auto strip = [first](const Tensor& all) { return all.slice(0, first, first + kFilters); };
    const Tensor change = matmul(strip(update.b).flatten(1), update.a.flatten(1)) * update.scale;
    strip(merged->weight).copy_(strip(base.weight) + change.view(strip(base.weight).sizes()));
  }
  if (base.bias.defined()) merged->bias.copy_(base.bias);
  return merged;
}

}  // namespace wick::nn::lora
