// A function as a module.
#pragma once

#include <functional>
#include <utility>

#include "torch/nn/cloneable.h"

namespace torch::nn {

/// Further arguments are passed after the input: `Functional(torch::leaky_relu, 0.2)`.
class FunctionalImpl : public Cloneable<FunctionalImpl> {
 public:
  using Function = std::function<Tensor(Tensor)>;

  explicit FunctionalImpl(Function function);
  template <class Callable, class First, class... Rest>
  FunctionalImpl(Callable function, First first, Rest... rest)
      : FunctionalImpl([=](const Tensor& input) mutable { return function(input, first, rest...); }) {}

  void reset() override {}
  void pretty_print(std::ostream& stream) const override;
  bool is_serializable() const override { return false; }

  Tensor forward(const Tensor& input) { return function_(input); }
  Tensor operator()(const Tensor& input) { return forward(input); }

 private:
  Function function_;
};
TORCH_MODULE(Functional);

}  // namespace torch::nn
