// What the sources of the layers share: printing, in-place results and first values.
#pragma once

#include <ostream>
#include <type_traits>

#include "runtime/fail.h"
#include "torch/types.h"
#include "wick/ops.h"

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

// function(input), which with `inplace` is also written to the input.
template <class Function>
Tensor maybe_in_place(bool inplace, const Tensor& input, const Function& function) {
  if (!inplace) return function(input);
  // The gradient may need the old values.
  return input.copy_(function(input.requires_grad() ? input.clone() : input));
}

// Draws both within one over the root of the weight's fan-in. The bias may be undefined.
void draw_by_fan_in(const Tensor& weight, const Tensor& bias);

}  // namespace torch::nn

// Defines NameImpl::pretty_print(), with the further arguments between the parentheses.
#define WICK_TORCH_PRINTS(Name, ...)                          \
  void Name##Impl::pretty_print(std::ostream& stream) const { \
    print(stream, "torch::nn::" #Name "(", __VA_ARGS__, ")"); \
  }
