// Folds a batch norm into the convolution before it, and notices when either has changed.
#include "wick/nn/folded_conv.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <mutex>
#include <optional>
#include <typeinfo>
#include <vector>

#include "kernels/kernel.h"
#include "runtime/recorder.h"
#include "runtime/tensor_impl.h"
#include "wick/modes.h"
#include "wick/nn/convolution.h"
#include "wick/nn/normalization.h"
#include "wick/packed.h"
#include "wick/system.h"

namespace wick::nn {
namespace {

bool suits_kernel(const Tensor& tensor) { return tensor.is_cpu() && tensor.dtype() == kFloat32; }

// A packed weight is a second copy, for which a memory limit may have no room.
bool may_pack(const Tensor& x) {
  return !is_grad_enabled() && !autocast_dtype() && !is_anomaly_enabled() && memory_limit() == 0 && x.defined() &&
         x.dim() == 4 && suits_kernel(x) && kernels::best_cpu_backend() != kernels::Backend::kEigen;
}

// The tensors from which a packed layer would be made, or none if the layers cannot be folded.
std::vector<Tensor> sources_of(const Layer& first, const Layer* second) {
  if (typeid(first) != typeid(Conv2d) || first.is_training()) return {};
  const auto& conv = static_cast<const Conv2d&>(first);
  if (conv.options().padding_mode != "zeros" || conv.options().same_padding) return {};
  std::vector<Tensor> sources = {conv.weight, conv.bias};
  if (second != nullptr) {
    if (typeid(*second) != typeid(BatchNorm2d) || second->is_training()) return {};
    const auto& norm = static_cast<const BatchNorm2d&>(*second);
    if (!norm.running_mean.defined() || norm.running_mean.numel() != conv.weight.size(0)) return {};
    sources.insert(sources.end(), {norm.weight, norm.bias, norm.running_mean, norm.running_var});
  }
  std::erase_if(sources, [](const Tensor& tensor) { return !tensor.defined(); });
  return std::ranges::all_of(sources, suits_kernel) ? sources : std::vector<Tensor>();
}

PackedConv2d fold(const Conv2d& conv, const BatchNorm2d* norm, bool rectifies) {
  WeightReader weight = [given = conv.weight] { return given; };
  Tensor bias = conv.bias;
  if (norm != nullptr) {
    Tensor scale = 1 / sqrt(norm->running_var + norm->options().eps);
    if (norm->weight.defined()) scale = scale * norm->weight;
    bias = (bias.defined() ? bias - norm->running_mean : -norm->running_mean) * scale;
    if (norm->bias.defined()) bias = bias + norm->bias;
    weight = [given = conv.weight, scale] { return given * scale.reshape({-1, 1, 1, 1}); };
  }
  const ConvOptions& options = conv.options();
  const PackedEpilogue epilogue = {.activation = rectifies ? Pointwise::kRelu : Pointwise::kNone,
                                   .residual_first = true};
  return {weight,
          conv.weight.sizes(),
          bias,
          {options.stride, options.dilation, options.groups, epilogue, is_winograd_enabled()}};
}

// What tells whether a tensor still has the values that it had.
struct Stamp {
  explicit Stamp(const Tensor& tensor)
      : storage(tensor.impl().storage),
        writes(tensor.impl().storage->version + tensor.impl().storage->loans),
        layout(tensor.impl().layout) {
    const auto* values = static_cast<const float*>(first_element(tensor));
    const int64_t last = layout.extent() - 1;
    for (int64_t i = 0; last >= 0 && i < std::ssize(samples); ++i) {
      std::memcpy(&samples[i], values + i * last / (std::ssize(samples) - 1), sizeof(float));
    }
  }

  bool operator==(const Stamp& other) const {
    return storage.lock() == other.storage.lock() && writes == other.writes && samples == other.samples &&
           layout.offset == other.layout.offset && layout.sizes == other.layout.sizes &&
           layout.strides == other.layout.strides;
  }

  std::weak_ptr<Storage> storage;
  uint64_t writes;
  Layout layout;
  // Nothing counts the writes through a pointer that was kept. These show the ones that replace a tensor's values.
  std::array<uint32_t, 16> samples{};
};

// All that a packed layer depends on.
struct Recipe {
  std::vector<Stamp> stamps;
  const Layer* conv = nullptr;
  const Layer* norm = nullptr;
  bool rectifies = false;
  bool winograd = false;

  bool operator==(const Recipe&) const = default;
};

}  // namespace

struct FoldedConv::State {
  std::optional<PackedConv2d> layer_for(const Layer& conv, const Layer* norm, const Tensor& x, bool rectifies) {
    Recipe wanted{{}, &conv, norm, rectifies, is_winograd_enabled()};
    for (const Tensor& source : may_pack(x) ? sources_of(conv, norm) : std::vector<Tensor>()) {
      wanted.stamps.emplace_back(source);
    }
    const std::lock_guard lock(mutex);
    if (wanted == recipe) return packed;
    packed.reset();
    recipe = {};
    if (wanted.stamps.empty()) return {};
    packed = fold(static_cast<const Conv2d&>(conv), static_cast<const BatchNorm2d*>(norm), rectifies);
    recipe = std::move(wanted);
    return packed;
  }

  std::mutex mutex;
  std::optional<PackedConv2d> packed;
  Recipe recipe;
};

FoldedConv::FoldedConv() : state_(std::make_shared<State>()) {}

Tensor FoldedConv::operator()(Layer& conv, Layer* norm, const Tensor& x, strict::Bool rectifies,
                              const Tensor& residual) const {
  if (const std::optional<PackedConv2d> layer = state_->layer_for(conv, norm, x, rectifies)) {
    const Shape& padding = static_cast<const Conv2d&>(conv).options().padding;
    return (*layer)(x, {padding[0], padding[1], padding[0], padding[1]}, residual);
  }
  // An Epilogue adds its residual after the activation.
  const bool fuses = rectifies && !residual.defined();
  const Epilogue epilogue = {.activation = fuses ? Activation::kRelu : Activation::kNone, .residual = residual};
  const Tensor image = x.contiguous(MemoryFormat::ChannelsLast);
  const Tensor y = norm != nullptr ? norm->forward_with(conv(image), epilogue) : conv.forward_with(image, epilogue);
  return rectifies && !fuses ? relu(y) : y;
}

}  // namespace wick::nn
