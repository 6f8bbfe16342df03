// Lists, moves, saves, prints and clones the module tree.
#include "torch/nn/module.h"

#include <cxxabi.h>

#include <cstdlib>
#include <ostream>

#include "nn/move_state.h"
#include "nn/state_guard.h"
#include "runtime/fail.h"

namespace torch {
namespace {

using wick::fail;

std::string type_name(const std::type_info& type) {
  const std::unique_ptr<char, void (*)(void*)> name(abi::__cxa_demangle(type.name(), nullptr, nullptr, nullptr),
                                                    std::free);
  return name ? name.get() : type.name();
}

std::string joined(const std::string& prefix, const std::string& name) {
  return prefix.empty() ? name : prefix + "." + name;
}

void check_name(const char* where, const std::string& name) {
  if (name.empty() || name.find('.') != std::string::npos) fail(where, "the name '", name, "' is empty or holds a dot");
}

void check_child(const char* where, const nn::Module* parent, const std::string& name, const nn::Module* child) {
  if (child == nullptr) fail(where, "the module '", name, "' is null");
  child->apply([&](const nn::Module& module) {
    if (&module == parent) fail(where, "the module '", name, "' would contain itself");
  });
}

void check_registered_again(const nn::Module& module, const char* what, size_t before, size_t after) {
  if (before == after) return;
  fail("clone", module.name(), " has ", before, " ", what, ", but its reset() registers ", after,
       "; register them there and not in the constructor");
}

}  // namespace

void detail::fail_on_empty_holder() { fail("ModuleHolder", "the holder is empty: no module has been assigned to it"); }

void detail::fail_on_type(const std::type_info& wanted, const std::type_info& held) {
  throw Error(wick::concat("expected the type ", type_name(wanted), ", got ", type_name(held)));
}

namespace nn {

Module::Module() : parameters_("Parameter"), buffers_("Buffer"), children_("Submodule") {}
Module::Module(std::string name) : Module() { name_ = std::move(name); }
Module::Module(const Module& other) = default;
Module::Module(Module&& other) noexcept = default;
Module& Module::operator=(const Module& other) = default;
Module& Module::operator=(Module&& other) noexcept = default;
Module::~Module() = default;

// Not in the constructor, where the class is still Module.
const std::string& Module::name() const {
  if (!name_) name_ = type_name(typeid(*this));
  return *name_;
}

Tensor& Module::register_parameter(std::string name, Tensor tensor, bool requires_grad) {
  check_name("register_parameter", name);
  if (tensor.defined()) tensor.requires_grad_(requires_grad);
  return parameters_.insert(std::move(name), std::move(tensor));
}

Tensor& Module::register_buffer(std::string name, Tensor tensor) {
  check_name("register_buffer", name);
  return buffers_.insert(std::move(name), std::move(tensor));
}

void Module::add_child(const std::string& name, std::shared_ptr<Module> module) {
  check_name("register_module", name);
  check_child("register_module", this, name, module.get());
  children_.insert(name, std::move(module));
}

void Module::replace_child(const std::string& name, std::shared_ptr<Module> module) {
  check_child("replace_module", this, name, module.get());
  children_[name] = std::move(module);
}

void Module::unregister_module(const std::string& name) { children_.erase(name); }

OrderedDict<std::string, Tensor> Module::collect(OrderedDict<std::string, Tensor> Module::*kind, bool recurse) const {
  OrderedDict<std::string, Tensor> all((this->*kind).key_description());
  const auto add = [&](const std::string& prefix, const Module& module) {
    for (const auto& item : module.*kind) {
      if (item->defined()) all.insert(joined(prefix, item.key()), *item);
    }
  };
  recurse ? apply(add) : add("", *this);
  return all;
}

OrderedDict<std::string, Tensor> Module::named_parameters(bool recurse) const {
  return collect(&Module::parameters_, recurse);
}
OrderedDict<std::string, Tensor> Module::named_buffers(bool recurse) const {
  return collect(&Module::buffers_, recurse);
}
std::vector<Tensor> Module::parameters(bool recurse) const { return named_parameters(recurse).values(); }
std::vector<Tensor> Module::buffers(bool recurse) const { return named_buffers(recurse).values(); }
std::vector<std::shared_ptr<Module>> Module::children() const { return children_.values(); }
OrderedDict<std::string, std::shared_ptr<Module>> Module::named_children() const { return children_; }

std::vector<std::shared_ptr<Module>> Module::modules(bool include_self) const {
  return named_modules("", include_self).values();
}

OrderedDict<std::string, std::shared_ptr<Module>> Module::named_modules(const std::string& name_prefix,
                                                                        bool include_self) const {
  OrderedDict<std::string, std::shared_ptr<Module>> all("Submodule");
  if (include_self) {
    const std::shared_ptr<const Module> self = weak_from_this().lock();
    if (!self) fail("modules", name(), " is not in a holder or a shared_ptr, so it cannot list itself: pass false");
    all.insert(name_prefix, std::const_pointer_cast<Module>(self));
  }
  for (const auto& child : children_) all.update(child.value()->named_modules(joined(name_prefix, child.key())));
  return all;
}

void Module::apply(const ConstNamedModuleApplyFunction& function, const std::string& name_prefix) const {
  function(name_prefix, *this);
  for (const auto& child : children_) std::as_const(**child).apply(function, joined(name_prefix, child.key()));
}

void Module::apply(const NamedModuleApplyFunction& function, const std::string& name_prefix) {
  std::as_const(*this).apply(
      [&](const std::string& name, const Module& module) { function(name, const_cast<Module&>(module)); }, name_prefix);
}

void Module::apply(const NamedModulePointerApplyFunction& function, const std::string& name_prefix) const {
  for (const auto& item : named_modules(name_prefix)) function(item.key(), *item);
}

void Module::apply(const ModuleApplyFunction& function) {
  apply([&](const std::string& /*name*/, Module& module) { function(module); });
}

void Module::apply(const ConstModuleApplyFunction& function) const {
  apply([&](const std::string& /*name*/, const Module& module) { function(module); });
}

void Module::apply(const ModulePointerApplyFunction& function) const {
  for (const auto& module : modules()) function(module);
}

void Module::train(bool on) {
  for (const auto& child : children_) child.value()->train(on);
  training_ = on;
}

// A child may override to(), so each is called, and all is undone if one throws.
void Module::move_tree(const TensorOptions& options, const std::function<void(Module&)>& move_child) {
  wick::nn::StateGuard guard;
  for (const Tensor& tensor : parameters()) guard.keep(tensor);
  for (const Tensor& tensor : buffers()) guard.keep(tensor);
  for (const auto& child : children_) move_child(**child);
  for (const auto* kind : {&parameters_, &buffers_}) {
    for (const auto& item : *kind) {
      if (item->defined()) wick::nn::move_state(*item, options);
    }
  }
  guard.tie_again();
  guard.commit();
}

void Module::to(Device device, Dtype dtype, bool non_blocking) {
  move_tree(TensorOptions(device).dtype(dtype), [&](Module& child) { child.to(device, dtype, non_blocking); });
}

void Module::to(Dtype dtype, bool non_blocking) {
  move_tree(dtype, [&](Module& child) { child.to(dtype, non_blocking); });
}

void Module::to(Device device, bool non_blocking) {
  move_tree(device, [&](Module& child) { child.to(device, non_blocking); });
}

void Module::zero_grad(bool set_to_none) {
  for (const auto& child : children_) child.value()->zero_grad(set_to_none);
  for (const auto& item : parameters_) {
    if (!item->defined() || !item->grad().defined()) continue;
    item->mutable_grad() = set_to_none ? Tensor() : item->grad().detach().zero_();
  }
}

void Module::save(serialize::OutputArchive& archive) const {
  for (const auto& item : parameters_) archive.write(item.key(), *item);
  for (const auto& item : buffers_) archive.write(item.key(), *item, true);
  for (const auto& child : children_) {
    if (!child.value()->is_serializable()) continue;
    serialize::OutputArchive nested;
    child.value()->save(nested);
    archive.write(child.key(), nested);
  }
}

void Module::pretty_print(std::ostream& stream) const { stream << name(); }

void Module::print_tree(std::ostream& stream, const std::string& indent) const {
  pretty_print(stream);
  if (children_.is_empty()) return;
  stream << "(\n";
  for (const auto& child : children_) {
    stream << indent << "  (" << child.key() << "): ";
    child.value()->print_tree(stream, indent + "  ");
    stream << "\n";
  }
  stream << indent << ")";
}

Module::ForwardDefaults Module::forward_defaults() const { return {}; }

std::shared_ptr<Module> Module::clone(const std::optional<Device>& /*device*/) const {
  fail("clone", name(), " cannot be cloned: derive it from torch::nn::Cloneable");
}

void Module::become_clone(const Module& /*original*/, const std::optional<Device>& device) { Module::clone(device); }

void Module::forget_registered() {
  parameters_.clear();
  buffers_.clear();
  children_.clear();
}

void Module::copy_state(const Module& original, const std::optional<Device>& device) {
  check_registered_again(original, "parameters", original.parameters_.size(), parameters_.size());
  check_registered_again(original, "buffers", original.buffers_.size(), buffers_.size());
  check_registered_again(original, "children", original.children_.size(), children_.size());
  for (const auto kind : {&Module::parameters_, &Module::buffers_}) {
    for (const auto& item : original.*kind) {
      if (!item->defined()) continue;
      (this->*kind)[item.key()].set_data(item->detach().to(device.value_or(item->device())).clone());
    }
  }
  for (const auto& item : original.children_) {
    const Module& source = **item;
    Module& child = *children_[item.key()];
    if (typeid(child) != typeid(source)) {
      fail("clone", "the child '", item.key(), "' is a ", source.name(), ", but reset() makes a ", child.name());
    }
    child.become_clone(source, device);
  }
}

std::ostream& operator<<(std::ostream& stream, const Module& module) {
  module.print_tree(stream, "");
  return stream;
}

serialize::OutputArchive& operator<<(serialize::OutputArchive& archive, const std::shared_ptr<Module>& module) {
  if (!module) fail("torch::save", "the module is null");
  module->save(archive);
  return archive;
}

}  // namespace nn
}  // namespace torch
