// The module tree: parameters, buffers and children under PyTorch's dotted names.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "wick/ops.h"
#include "wick/tensor.h"

namespace wick::nn {

class Module;

namespace detail {
/// A place in a parent that holds one child. The parent's listing and its Slot share it.
struct Child {
  std::string name;
  std::shared_ptr<Module> module;
  bool (*fits)(const Module&) = nullptr;  ///< Whether a module has the type that the slot calls.
  std::shared_ptr<Module> direct{};       ///< What the parent calls if it has no Slot, as in a binding's modules.
};

using Entries = std::vector<std::pair<std::string, Tensor>>;

/// What one module holds itself, in the order of registration.
struct Registered {
  Entries parameters, buffers;
  std::vector<std::shared_ptr<Child>> children;
};

/// What Module::add() returns: a new child that is about to become a Slot.
template <class Actual>
struct Added {
  std::shared_ptr<Child> child;
};

/// A virtual base lies behind all members of the most derived class, so its address tells where a module ends.
struct End {
  char byte = 0;  ///< An empty base would have no place of its own.
};
struct Extent;
}  // namespace detail

/// A parent's typed handle to a child. Calls through it follow replace_submodule(), which accepts any `Type`.
template <class Type>
class Slot {
 public:
  Slot() = default;
  /// From what Module::add() returns.
  template <class Actual>
  requires std::is_base_of_v<Type, Actual> Slot(detail::Added<Actual> added) : child_(std::move(added.child)) {
    child_->fits = [](const Module& module) { return dynamic_cast<const Type*>(&module) != nullptr; };
  }

  /// Whether it holds a child.
  explicit operator bool() const { return child_ != nullptr; }
  /// The module that is in this place now. Throws if the slot is empty.
  Type& operator*() const {
    if (!child_) throw Error("Slot: no module has been added to it");
    return static_cast<Type&>(*child_->module);
  }
  /// Reaches its members.
  Type* operator->() const { return &**this; }
  /// Calls the child's forward().
  template <class... Args>
  auto operator()(Args&&... args) const {
    return (**this).forward(std::forward<Args>(args)...);
  }

 private:
  std::shared_ptr<detail::Child> child_;
};

/// What load_state_dict() could not match.
struct IncompatibleKeys {
  std::vector<std::string> missing_keys;     ///< The module has these, and the state does not.
  std::vector<std::string> unexpected_keys;  ///< The state has these, and the module does not.
};

/// A node of a model. It can be moved but not copied. Weights are tied by registering one tensor in two places.
/// A module that is a plain member of another follows its train or eval mode. It has no name there, so if it has
/// weights, listing, saving, loading or moving the parent's is an error: keep it in a Slot.
class Module : private virtual detail::End {
 public:
  /// An empty module, or one that takes over the contents of another.
  /// @{
  Module();
  Module(Module&& other) noexcept(false);
  /// @}
  Module& operator=(Module&&) = delete;
  virtual ~Module();

  /// All parameters below this module, in the order of registration. A tied one is listed once, under its first name.
  std::vector<std::pair<std::string, Tensor>> named_parameters() const;
  /// The same without the names, for an optimizer.
  std::vector<Tensor> parameters() const;
  /// The same for buffers: state that is saved but not trained.
  std::vector<std::pair<std::string, Tensor>> named_buffers() const;
  /// This module, named "", and all below it.
  std::vector<std::pair<std::string, Module*>> named_modules();

  /// The module at a dotted path.
  std::shared_ptr<Module> get_submodule(const std::string& path) const;
  /// Puts `module` at a dotted path, for the listing and the forward pass alike, and returns the one that was there.
  /// The new module takes its parent's train or eval mode. Throws if it is not of the type that the parent calls.
  std::shared_ptr<Module> replace_submodule(const std::string& path, std::shared_ptr<Module> module);
  /// Takes over the parameters, buffers and children of another module, after its own. Their slots stay valid.
  void adopt(Module& other);

  /// Detached handles to all parameters and buffers. Without `repeat_tied`, a tied one has only its first name.
  NamedTensors state_dict(bool repeat_tied = true) const;
  /// Copies values in. A tied weight needs any one of its names, and several must agree. A wrong shape is an error,
  /// and so with `strict` is a missing or unknown name. After an error nothing has changed.
  IncompatibleKeys load_state_dict(const NamedTensors& state, bool strict = true);

  /// Switches dropout and the like, here and below.
  virtual void train(bool on = true);
  /// train(false). Gradients are still recorded: NoGradGuard stops that.
  void eval() { train(false); }
  /// True for a new module. False on a thread that is inside a model's generate(), predict() or evaluate().
  bool is_training() const;

  /// Drops the gradients of all parameters, or fills them with zeros.
  virtual void zero_grad(bool set_to_none = true);
  /// Freezes or unfreezes all parameters.
  void requires_grad_(bool requires_grad = true);
  /// Moves all state to a device, or converts the floating-point state to a dtype. Ties and handles stay valid.
  void to(const TensorOptions& options);

  /// For bindings: what this module holds, without what lies below it.
  const detail::Registered& registered() const { return registered_; }
  /// For a binding's layer: one of wick's own that computes the same from the same tensors. Otherwise null.
  virtual std::shared_ptr<Module> native_layer() const { return nullptr; }

 protected:
  /// Registers a child. Keep the result in a Slot and call the child through it.
  template <class Actual>
  requires std::is_base_of_v<Module, Actual> detail::Added<Actual> add(const std::string& name, Actual module) {
    return add(name, std::make_shared<Actual>(std::move(module)));
  }
  template <class Actual>
  detail::Added<Actual> add(const std::string& name, std::shared_ptr<Actual> module) {
    return {add_child(name, std::move(module))};
  }
  /// Takes a child out of the listing.
  void remove(const std::string& name);
  /// Registers a tensor to train and returns it. An undefined tensor is passed through and not listed.
  Tensor register_parameter(const std::string& name, const Tensor& tensor, bool requires_grad = true);
  /// Registers a tensor to save but not to train, and returns it.
  Tensor register_buffer(const std::string& name, const Tensor& tensor);

  /// For bindings. collect() lists a tensor under each of its names. move_tree() is to(), but leaves out the children
  /// that `moves` has seen to. defer_to() says whether this module will pass its calls on to what takes its place.
  /// @{
  void check_new_name(const std::string& name) const;
  void check_child(const std::string& name, const Module* module) const;
  void collect(detail::Entries detail::Registered::*kind, const std::string& prefix, detail::Entries& entries) const;
  void move_tree(const TensorOptions& options, const std::function<bool(Module& child)>& moves);
  virtual bool defer_to(const std::shared_ptr<detail::Child>& /*place*/, const Module& /*successor*/) { return false; }
  detail::Registered registered_;
  bool training_ = true;
  /// @}

 private:
  std::shared_ptr<detail::Child> add_child(const std::string& name, std::shared_ptr<Module> module);
  std::pair<const Module*, std::shared_ptr<detail::Child>> find_child(const char* where, const std::string& path) const;
  detail::Entries all_state() const;
  detail::Extent extent() const;
  void check_plain_members() const;
};

/// Children of one type, named "0", "1", ...
template <class Type>
class ModuleList : public Module {
 public:
  /// Appends a module, given by value or as a shared_ptr.
  template <class Actual>
  void push_back(Actual module) {
    slots_.emplace_back(add(std::to_string(size()), std::move(module)));
  }
  /// The number of children.
  size_t size() const { return slots_.size(); }
  /// The child that now stands at a position. Throws if there is none.
  Type& operator[](size_t index) const {
    if (index >= size()) throw Error("ModuleList: there is no module " + std::to_string(index));
    return *slots_[index];
  }

 private:
  std::vector<Slot<Type>> slots_;
};

/// A module that maps one tensor to another.
class Layer : public Module {
 public:
  /// The computation, which each layer supplies.
  virtual Tensor forward(const Tensor& input) = 0;
  /// forward() followed by an epilogue. Linear overrides it to fuse the two.
  virtual Tensor forward_with(const Tensor& input, const Epilogue& epilogue);
  /// Calls forward().
  Tensor operator()(const Tensor& input) { return forward(input); }
};

}  // namespace wick::nn
