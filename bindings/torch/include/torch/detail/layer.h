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

// function(input), which with `inplace` is also written to the input. The gradient may need the old values.
template <class Function>
Tensor maybe_in_place(bool inplace, const Tensor& input, const Function& function) {
  return inplace ? input.copy_(function(input.requires_grad() ? input.clone() : input)) : function(input);
}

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

// Lets one of wick's layers of this type, such as a LoRA wrapper, take the place of a layer.
#define WICK_TORCH_REPLACEABLE_BY(Type)                                                                              \
  std::shared_ptr<wick::nn::Module> native_layer() const override;                                                   \
  bool defer_to(const std::shared_ptr<wick::nn::detail::Child>& place, const wick::nn::Module& successor) override { \
    return defer_if<Type>(place, successor);                                                                         \
  }

// Declares NameImpl and its holder as one of the layers that share a template, which the library has compiled.
#define WICK_TORCH_VARIANT(Name, Shared, which)         \
  class Name##Impl;                                     \
  extern template class Shared<which, Name##Impl>;      \
  class Name##Impl : public Shared<which, Name##Impl> { \
   public:                                              \
    using Shared::Shared;                               \
  };                                                    \
  TORCH_MODULE(Name)

// Defines functional::function, which returns the last argument, and names its options.
#define WICK_TORCH_FUNCTION(Name, function, parameters, ...) \
  namespace functional {                                     \
  using Name##FuncOptions = Name##Options;                   \
  inline Tensor function parameters { return __VA_ARGS__; }  \
  }
// NOLINTEND(bugprone-macro-parentheses)

// A function and its layer. The last argument is the result for `input`, `target` if there is one, and `options`.
// Those of a WICK_TORCH_SIZED_LAYER have no default.
#define WICK_TORCH_LAYER(Name, function, ...)                                                                \
  WICK_TORCH_FUNCTION(Name, function, (const Tensor& input, const Name##Options& options = {}), __VA_ARGS__) \
  WICK_TORCH_STATELESS(Name, Name##Options, (const Tensor& input), functional::function(input, options))
#define WICK_TORCH_SIZED_LAYER(Name, function, ...)                                                     \
  WICK_TORCH_FUNCTION(Name, function, (const Tensor& input, const Name##Options& options), __VA_ARGS__) \
  WICK_TORCH_STATELESS(Name, Name##Options, (const Tensor& input), functional::function(input, options))
#define WICK_TORCH_LOSS_FUNCTION(Name, function, ...)                                                                 \
  WICK_TORCH_FUNCTION(Name, function, (const Tensor& input, const Tensor& target, const Name##Options& options = {}), \
                      __VA_ARGS__)
#define WICK_TORCH_LOSS(Name, function, ...)                                             \
  WICK_TORCH_LOSS_FUNCTION(Name, function, __VA_ARGS__)                                  \
  WICK_TORCH_STATELESS(Name, Name##Options, (const Tensor& input, const Tensor& target), \
                       functional::function(input, target, options))
// The layer of a function that has no options.
#define WICK_TORCH_PLAIN_LAYER(Name, function) \
  WICK_TORCH_STATELESS(Name, ::torch::detail::NoOptions, (const Tensor& input), function(input))
