// wick's module tree in LibTorch's spelling: shared, copyable, with a virtual to(), and open to registration.
#pragma once

#include <functional>
#include <iosfwd>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "torch/nn/modules/container/any_value.h"
#include "torch/nn/pimpl.h"
#include "torch/ordered_dict.h"
#include "torch/serialize/archive.h"
#include "torch/types.h"
#include "wick/nn/module.h"

namespace torch::nn {

/// The base of all modules. Its own listings have a tensor once for each of its names. A child may be one of wick's
/// modules, whose tensors they then have too; but children(), modules() and apply() pass over such a child.
class Module : public wick::nn::Module, public std::enable_shared_from_this<Module> {
 public:
  using ModuleApplyFunction = std::function<void(Module&)>;
  using ConstModuleApplyFunction = std::function<void(const Module&)>;
  using NamedModuleApplyFunction = std::function<void(const std::string&, Module&)>;
  using ConstNamedModuleApplyFunction = std::function<void(const std::string&, const Module&)>;
  using ModulePointerApplyFunction = std::function<void(const std::shared_ptr<Module>&)>;
  using NamedModulePointerApplyFunction = std::function<void(const std::string&, const std::shared_ptr<Module>&)>;

  Module();
  explicit Module(std::string name);
  Module(const Module& other);
  Module& operator=(const Module& other);
  ~Module() override;

  /// The name given to the constructor, or else that of the class.
  const std::string& name() const;
  /// A deep copy. Only a Cloneable has one.
  virtual std::shared_ptr<Module> clone(const std::optional<Device>& device = {}) const;

  // What this module and those below it hold, in the order of registration. Undefined tensors are left out.
  std::vector<Tensor> parameters(bool recurse = true) const;
  OrderedDict<std::string, Tensor> named_parameters(bool recurse = true) const;
  std::vector<Tensor> buffers(bool recurse = true) const;
  OrderedDict<std::string, Tensor> named_buffers(bool recurse = true) const;
  std::vector<std::shared_ptr<Module>> children() const { return named_children().values(); }
  OrderedDict<std::string, std::shared_ptr<Module>> named_children() const;
  /// To list itself, the module must be in a holder or a shared_ptr.
  std::vector<std::shared_ptr<Module>> modules(bool include_self = true) const {
    return named_modules("", include_self).values();
  }
  OrderedDict<std::string, std::shared_ptr<Module>> named_modules(const std::string& name_prefix = "",
                                                                  bool include_self = true) const;

  // Each calls `function` on this module and then on all below it.
  void apply(const ModuleApplyFunction& function) {
    apply([&](const std::string& /*name*/, Module& module) { function(module); });
  }
  void apply(const ConstModuleApplyFunction& function) const {
    apply([&](const std::string& /*name*/, const Module& module) { function(module); });
  }
  void apply(const ModulePointerApplyFunction& function) const {
    for (const auto& module : modules()) function(module);
  }
  void apply(const NamedModuleApplyFunction& function, const std::string& name_prefix = "");
  void apply(const ConstNamedModuleApplyFunction& function, const std::string& name_prefix = "") const;
  void apply(const NamedModulePointerApplyFunction& function, const std::string& name_prefix = "") const;

  /// This module as a `Type`, which may be named by its holder, or null if it is none.
  template <class Type>
  auto* as() noexcept {
    if constexpr (detail::Holder<Type>) {
      return dynamic_cast<typename Type::ContainedType*>(this);
    } else {
      return dynamic_cast<Type*>(this);
    }
  }
  template <class Type>
  const auto* as() const noexcept {
    return const_cast<Module*>(this)->as<Type>();
  }

  virtual bool is_training() const noexcept { return wick::nn::Module::is_training(); }

  /// Handles and ties stay valid. A dtype applies to tensors of floating point. After an error nothing has changed.
  virtual void to(Device device, Dtype dtype, bool non_blocking = false);
  virtual void to(Dtype dtype, bool non_blocking = false);
  virtual void to(Device device, bool non_blocking = false);

  /// Parameters and buffers go under the names of PyTorch's state dict. Loading copies into each, which keeps its
  /// device, its dtype and its ties. It refuses a parameter of another shape, and a weight that the model has no place
  /// for. After an error none has changed.
  virtual void save(serialize::OutputArchive& archive) const;
  virtual void load(serialize::InputArchive& archive);
  virtual bool is_serializable() const { return true; }

  /// Prints this module alone. operator<< adds the children.
  virtual void pretty_print(std::ostream& stream) const;

  // Each returns what it was given. A name must be new, not empty and without a dot.
  Tensor& register_parameter(const std::string& name, const Tensor& tensor, bool requires_grad = true);
  Tensor& register_buffer(const std::string& name, const Tensor& tensor);
  template <class Type>
  std::shared_ptr<Type> register_module(const std::string& name, std::shared_ptr<Type> module) {
    put_child(name, module, false);
    return module;
  }
  template <class Type>
  std::shared_ptr<Type> register_module(const std::string& name, const ModuleHolder<Type>& module) {
    return register_module(name, module.ptr());
  }
  /// Changes the listing. The forward pass follows once the result is assigned to the member that it calls.
  template <class Type>
  std::shared_ptr<Type> replace_module(const std::string& name, std::shared_ptr<Type> module) {
    put_child(name, module, true);
    return module;
  }
  template <class Type>
  std::shared_ptr<Type> replace_module(const std::string& name, const ModuleHolder<Type>& module) {
    return replace_module(name, module.ptr());
  }
  void unregister_module(const std::string& name) { remove(name); }

 protected:
  /// What FORWARD_HAS_DEFAULT_ARGS lists.
  using ForwardDefaults = std::vector<std::pair<unsigned, AnyValue>>;
  virtual ForwardDefaults forward_defaults() const;

  // The add() that makes a Slot must not hide the op from a program's forward().
  using wick::nn::Module::add;
  static Tensor add(const wick::Operand& a, const wick::Operand& b, Scalar alpha = 1) { return wick::add(a, b, alpha); }

  // For a layer whose place in the tree one of wick's may take, such as a LoRA wrapper. It then passes its calls on.
  template <class Type>
  bool defer_if(const std::shared_ptr<wick::nn::detail::Child>& place, const wick::nn::Module& successor) {
    if (dynamic_cast<const Type*>(&successor) == nullptr) return false;
    place_ = place;
    return true;
  }
  wick::nn::Module* stand_in() const;

 private:
  template <class>
  friend class Cloneable;
  friend class AnyModule;
  friend class serialize::InputArchive;
  using wick::nn::Module::remove;

  void put_child(const std::string& name, const std::shared_ptr<wick::nn::Module>& module, bool replaces);
  static void load_tree(Module& module, serialize::InputArchive& archive);
  wick::nn::detail::Entries list_tensors(wick::nn::detail::Entries wick::nn::detail::Registered::*kind,
                                         bool recurse) const;

  // The steps of Cloneable::clone(), before and after its reset().
  void forget_registered();
  static void copy_state(wick::nn::Module& copy, const wick::nn::Module& original, const std::optional<Device>& device);
  // Makes this module a clone of `original` in place, since its parent's members point at it.
  virtual void become_clone(const Module& original, const std::optional<Device>& device);

  mutable std::optional<std::string> name_;
  std::weak_ptr<wick::nn::detail::Child> place_;
};

/// Saves and loads a module's parameters and buffers, and those of its children.
std::ostream& operator<<(std::ostream& stream, const Module& module);
serialize::OutputArchive& operator<<(serialize::OutputArchive& archive, const std::shared_ptr<Module>& module);
serialize::InputArchive& operator>>(serialize::InputArchive& archive, const std::shared_ptr<Module>& module);

}  // namespace torch::nn

/// Repeats the default arguments of forward() for Sequential and AnyModule, which cannot see them:
/// `FORWARD_HAS_DEFAULT_ARGS({1, torch::nn::AnyValue(2)}, {2, torch::nn::AnyValue(0.5)})`.
#define FORWARD_HAS_DEFAULT_ARGS(...) \
  ::torch::nn::Module::ForwardDefaults forward_defaults() const override { return {__VA_ARGS__}; }
