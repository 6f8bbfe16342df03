// A list of parameters as a module.
#pragma once

#include <type_traits>

#include "torch/nn/cloneable.h"

namespace torch::nn {

/// They are named "0", "1", ... Each keeps its requires_grad().
class ParameterListImpl : public Cloneable<ParameterListImpl> {
 public:
  template <class... Tensors>
  requires(std::is_convertible_v<Tensors, Tensor>&&...) explicit ParameterListImpl(const Tensors&... tensors) {
    (append(tensors), ...);
  }

  void reset() override;
  std::shared_ptr<Module> clone(const std::optional<Device>& device = {}) const override;
  void pretty_print(std::ostream& stream) const override;

  void append(const Tensor& tensor);
  size_t size() const noexcept { return parameters_.size(); }
  bool is_empty() const noexcept { return parameters_.is_empty(); }
  auto begin() { return parameters_.begin(); }
  auto end() { return parameters_.end(); }
  auto begin() const { return parameters_.begin(); }
  auto end() const { return parameters_.end(); }
  Tensor& at(size_t index) { return *parameters_[index]; }
  const Tensor& at(size_t index) const { return *parameters_[index]; }
  Tensor& operator[](size_t index) { return at(index); }
  const Tensor& operator[](size_t index) const { return at(index); }
};
TORCH_MODULE(ParameterList);

}  // namespace torch::nn
