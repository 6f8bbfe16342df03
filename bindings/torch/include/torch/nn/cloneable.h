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

  // Every layer of a program compiles these two, so they are cold and have no shared_ptr of their own type.
  [[gnu::cold]] std::shared_ptr<Module> clone(const std::optional<Device>& device = {}) const override {
    Cloneable& base = *new Derived(static_cast<const Derived&>(*this));
    std::shared_ptr<Module> copy(static_cast<Module*>(&base));
    base.forget_registered();
    base.reset();
    copy_state(base, *this, device);
    return copy;
  }

 private:
  [[gnu::cold]] void become_clone(const Module& original, const std::optional<Device>& device) override {
    static_cast<Derived&>(*this) = static_cast<const Derived&>(*original.clone(device));
  }
};

}  // namespace torch::nn
