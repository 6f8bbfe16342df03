// What the sources of the layers share: printing, and their likeness among wick's layers.
#pragma once

#include <ostream>
#include <type_traits>

#include "runtime/fail.h"
#include "torch/nn/module.h"

namespace torch::nn {

using wick::fail;

// Prints the parts, a bool as a word, and leaves the stream's flags alone.
template <class... Parts>
void print(std::ostream& stream, const Parts&... parts) {
  const auto one = [&]<class Part>(const Part& part) {
    if constexpr (std::is_same_v<Part, bool>) {
      stream << (part ? "true" : "false");
    } else {
      stream << part;
    }
  };
  (one(parts), ...);
}

// One of wick's layers over a module's tensors, whose constructor would make the frozen ones trainable.
template <class Layer, class... Arguments>
std::shared_ptr<wick::nn::Module> make_native(const Tensor& weight, const Tensor& bias, const Arguments&... arguments) {
  const bool trains_weight = weight.requires_grad();
  const bool trains_bias = bias.defined() && bias.requires_grad();
  std::shared_ptr<wick::nn::Module> layer(new Layer(weight, arguments...));
  weight.requires_grad_(trains_weight);
  if (bias.defined()) bias.requires_grad_(trains_bias);
  return layer;
}

}  // namespace torch::nn

// Defines NameImpl::pretty_print(), with the further arguments between the parentheses.
#define WICK_TORCH_PRINTS(Name, ...)                          \
  void Name##Impl::pretty_print(std::ostream& stream) const { \
    print(stream, "torch::nn::" #Name "(", __VA_ARGS__, ")"); \
  }
