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

  void reset() override {}
  std::shared_ptr<Module> clone(const std::optional<Device>& device = {}) const override;
  void pretty_print(std::ostream& stream) const override;

  void append(const Tensor& tensor);
  size_t size() const noexcept { return items_.size(); }
  bool is_empty() const noexcept { return items_.is_empty(); }
  auto begin() {
    for (size_t i = 0; i < size(); ++i) *items_[i] = at(i);
    return items_.begin();
  }
  auto end() { return items_.end(); }
  auto begin() const { return items_.begin(); }
  auto end() const { return items_.end(); }
  /// The entry of the module's listing, to which another tensor may be assigned.
  Tensor& at(size_t index);
  const Tensor& at(size_t index) const { return const_cast<ParameterListImpl*>(this)->at(index); }
  Tensor& operator[](size_t index) { return at(index); }
  const Tensor& operator[](size_t index) const { return at(index); }

 private:
  OrderedDict<std::string, Tensor> items_;
};
TORCH_MODULE(ParameterList);

}  // namespace torch::nn
