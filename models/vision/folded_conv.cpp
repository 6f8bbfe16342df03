// Folds a batch norm into the convolution before it, and notices when either has changed.
#include "models/vision/folded_conv.h"

#include <algorithm>
#include <cstring>
#include <typeinfo>

#include "kernels/kernel.h"
#include "runtime/recorder.h"
#include "wick/modes.h"
#include "wick/system.h"

namespace wick::models {
namespace {

bool suits_kernel(const Tensor& tensor) { return tensor.is_cpu() && tensor.dtype() == kFloat32; }

// A packed weight is a second copy, for which a memory limit may have no room.
bool may_pack(const Tensor& x) {
  return !is_grad_enabled() && !autocast_dtype() && !is_anomaly_enabled() && memory_limit() == 0 && x.defined() &&
         x.dim() == 4 && suits_kernel(x) && kernels::best_cpu_backend() != kernels::Backend::kEigen;
}

// The tensors from which a packed layer would be made, or none if the layers cannot be folded.
std::vector<Tensor> sources_of(const nn::Layer& first, const nn::Layer* second) {
  if (typeid(first) != typeid(nn::Conv2d) || first.is_training()) return {};
  const auto& conv = static_cast<const nn::Conv2d&>(first);
  if (conv.options().padding_mode != "zeros" || conv.options().same_padding) return {};
  std::vector<Tensor> sources = {conv.weight, conv.bias};
  if (second != nullptr) {
    if (typeid(*second) != typeid(nn::BatchNorm2d) || second->is_training()) return {};
    const auto& norm = static_cast<const nn::BatchNorm2d&>(*second);
    if (!norm.running_mean.defined() || norm.running_mean.numel() != conv.weight.size(0)) return {};
    sources.insert(sources.end(), {norm.weight, norm.bias, norm.running_mean, norm.running_var});
  }
  std::erase_if(sources, [](const Tensor& tensor) { return !tensor.defined(); });
  return std::ranges::all_of(sources, suits_kernel) ? sources : std::vector<Tensor>();
}

PackedConv2d fold(const nn::Conv2d& conv, const nn::BatchNorm2d* norm, bool rectifies) {
  WeightReader weight = [given = conv.weight] { return given; };
  Tensor bias = conv.bias;
  if (norm != nullptr) {
    Tensor scale = 1 / sqrt(norm->running_var + norm->options().eps);
    if (norm->weight.defined()) scale = scale * norm->weight;
    bias = (bias.defined() ? bias - norm->running_mean : -norm->running_mean) * scale;
    if (norm->bias.defined()) bias = bias + norm->bias;
    weight = [given = conv.weight, scale] { return given * scale.reshape({-1, 1, 1, 1}); };
  }
  const nn::ConvOptions& options = conv.options();
  const PackedEpilogue epilogue = {.activation = rectifies ? Pointwise::kRelu : Pointwise::kNone,
                                   .residual_first = true};
  return {weight,
          conv.weight.sizes(),
          bias,
          {options.stride, options.dilation, options.groups, epilogue, is_winograd_enabled()}};
}

}  // namespace

FoldedConv::Stamp::Stamp(const Tensor& tensor)
    : storage(tensor.impl().storage),
      version(tensor.impl().storage->version + tensor.impl().storage->loans),
      layout(tensor.impl().layout) {
  const auto* values = static_cast<const float*>(first_element(tensor));
  const int64_t last = layout.extent() - 1;
  for (int64_t i = 0; last >= 0 && i < std::ssize(samples); ++i) {
    std::memcpy(&samples[i], values + i * last / (std::ssize(samples) - 1), sizeof(float));
  }
}

bool FoldedConv::Stamp::operator==(const Stamp& other) const {
  return storage.lock() == other.storage.lock() && version == other.version && samples == other.samples &&
         layout.offset == other.layout.offset && layout.sizes == other.layout.sizes &&
         layout.strides == other.layout.strides;
}

std::optional<PackedConv2d> FoldedConv::packed(const nn::Layer& conv, const nn::Layer* norm, const Tensor& x,
                                               bool rectifies) {
  std::vector<Stamp> stamps;
  for (const Tensor& source : may_pack(x) ? sources_of(conv, norm) : std::vector<Tensor>()) stamps.emplace_back(source);
  const std::lock_guard lock(mutex_);
  if (stamps == stamps_) return packed_;
  packed_.reset();
  stamps_.clear();
  if (stamps.empty()) return {};
  packed_ = fold(static_cast<const nn::Conv2d&>(conv), static_cast<const nn::BatchNorm2d*>(norm), rectifies);
  stamps_ = std::move(stamps);
  return packed_;
}

Tensor FoldedConv::operator()(nn::Layer& conv, nn::Layer* norm, const Tensor& x, bool rectifies,
                              const Tensor& residual) {
  if (const std::optional<PackedConv2d> layer = packed(conv, norm, x, rectifies)) {
    const Shape& padding = static_cast<const nn::Conv2d&>(conv).options().padding;
    return (*layer)(x, {padding[0], padding[1], padding[0], padding[1]}, residual);
  }
  // An Epilogue adds its residual after the activation.
  const bool fuses = rectifies && !residual.defined();
  const Epilogue epilogue = {.activation = fuses ? Activation::kRelu : Activation::kNone, .residual = residual};
  const Tensor image = x.contiguous(MemoryFormat::ChannelsLast);
  const Tensor y = norm != nullptr ? norm->forward_with(conv(image), epilogue) : conv.forward_with(image, epilogue);
  return rectifies && !fuses ? relu(y) : y;
}

}  // namespace wick::models
