// The base of modules that can be copied deeply.
#pragma once

#include <memory>
#include <optional>

#include "torch/nn/module.h"

namespace torch::nn {

/// `Derived` is the module's own class. It registers all its parameters, buffers and children in reset().
template <class Derived>
class Cloneable : public Module {
 public:
  using Module::Module;

  virtual void reset() = 0;

  std::shared_ptr<Module> clone(const std::optional<Device>& device = {}) const override {
    auto copy = std::make_shared<Derived>(static_cast<const Derived&>(*this));
    Cloneable& base = *copy;
    base.forget_registered();
    base.reset();
    base.copy_state(*this, device);
    return copy;
  }

 private:
  void become_clone(const Module& original, const std::optional<Device>& device) override {
    static_cast<Derived&>(*this) = static_cast<const Derived&>(*original.clone(device));
  }
};

}  // namespace torch::nn
