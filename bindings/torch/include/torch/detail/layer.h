// What the headers in nn/modules/ declare their layers with. Each holds a family's options, functions and layers.
#pragma once

#include <iosfwd>
#include <optional>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "torch/arg.h"
#include "torch/enum.h"
#include "torch/expanding_array.h"
#include "torch/nn/cloneable.h"

namespace torch::detail {

struct NoOptions {};

// A layer that holds nothing but its options, and is made from them or from their constructor's arguments.
template <class Derived, class Options>
class Stateless : public nn::Cloneable<Derived> {
 public:
  Stateless() = default;
  explicit Stateless(Options given) : options(std::move(given)) {}
  template <class First, class... Rest>
  requires std::is_constructible_v<Options, First, Rest...>
  explicit Stateless(First first, Rest... rest) : options(std::move(first), std::move(rest)...) {}

  void reset() override {}

  Options options;
};

}  // namespace torch::detail

// Declares NameImpl and its holder. forward() takes the parenthesized `parameters` and returns the last argument.
// NOLINTBEGIN(bugprone-macro-parentheses): types and parameter lists cannot stand in parentheses
#define WICK_TORCH_STATELESS(Name, Options, parameters, ...)                  \
  class Name##Impl : public ::torch::detail::Stateless<Name##Impl, Options> { \
   public:                                                                    \
    using Stateless::Stateless;                                               \
    Tensor forward parameters { return __VA_ARGS__; }                         \
    void pretty_print(std::ostream& stream) const override;                   \
  };                                                                          \
  TORCH_MODULE(Name)

// Declares NameImpl and its holder as one of the layers that share a template, which the library has compiled.
#define WICK_TORCH_VARIANT(Name, Shared, which)         \
  class Name##Impl;                                     \
  extern template class Shared<which, Name##Impl>;      \
  class Name##Impl : public Shared<which, Name##Impl> { \
   public:                                              \
    using Shared::Shared;                               \
  };                                                    \
  TORCH_MODULE(Name)
// NOLINTEND(bugprone-macro-parentheses)

// The same for a function of `input` and NameOptions, of `input` alone, and of `input`, `target` and NameOptions.
#define WICK_TORCH_LAYER(Name, function) \
  WICK_TORCH_STATELESS(Name, Name##Options, (const Tensor& input), function(input, options))
#define WICK_TORCH_PLAIN_LAYER(Name, function) \
  WICK_TORCH_STATELESS(Name, ::torch::detail::NoOptions, (const Tensor& input), function(input))
#define WICK_TORCH_LOSS(Name, function)                                                  \
  WICK_TORCH_STATELESS(Name, Name##Options, (const Tensor& input, const Tensor& target), \
                       function(input, target, options))
