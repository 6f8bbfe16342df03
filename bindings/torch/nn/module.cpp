// LibTorch's listings of the module tree, and how it saves, prints and clones it.
#include "torch/nn/module.h"

#include <algorithm>
#include <ostream>

#include "runtime/fail.h"
#include "runtime/type_name.h"

namespace torch {
namespace {

using wick::fail;
using wick::type_name;
using wick::nn::detail::Child;
using wick::nn::detail::Entries;
using wick::nn::detail::Registered;
using Native = wick::nn::Module;

std::string joined(const std::string& prefix, const std::string& name) {
  return prefix.empty() ? name : prefix + "." + name;
}

// Every program links these messages, so they share one instance of fail().
[[noreturn]] void refuse(const char* where, const char* before, const std::string& name, const char* after) {
  fail(where, before, name, after);
}

// Null for one of wick's own.
nn::Module* as_torch(const Native& module) { return dynamic_cast<nn::Module*>(const_cast<Native*>(&module)); }

// A child may override to(), so each is called. What is not given is left as it is.
auto calling_to(const Device* device, const Dtype* dtype, bool non_blocking) {
  return [=](const Native& native) {
    nn::Module* child = as_torch(native);
    if (child == nullptr) return false;
    device == nullptr  ? child->to(*dtype, non_blocking)
    : dtype == nullptr ? child->to(*device, non_blocking)
                       : child->to(*device, *dtype, non_blocking);
    return true;
  };
}

std::vector<Tensor> values_of(const Entries& entries) {
  std::vector<Tensor> values(entries.size());
  for (size_t i = 0; i < values.size(); ++i) values[i] = entries[i].second;
  return values;
}

OrderedDict<std::string, Tensor> dict_of(const char* key_description, const Entries& entries) {
  OrderedDict<std::string, Tensor> dict(key_description);
  for (const auto& [name, tensor] : entries) dict.insert(name, tensor);
  return dict;
}

void save_tree(const Registered& own, serialize::OutputArchive& archive) {
  for (const auto& [name, tensor] : own.parameters) archive.write(name, tensor);
  for (const auto& [name, tensor] : own.buffers) archive.write(name, tensor, true);
  for (const auto& child : own.children) {
    const nn::Module* module = as_torch(*child->module);
    if (module != nullptr && !module->is_serializable()) continue;
    serialize::OutputArchive nested;
    module != nullptr ? module->save(nested) : save_tree(child->module->registered(), nested);
    archive.write(child->name, nested);
  }
}

void print_tree(std::ostream& stream, const Native& module, const std::string& indent) {
  as_torch(module) != nullptr ? as_torch(module)->pretty_print(stream) : void(stream << type_name(typeid(module)));
  if (module.registered().children.empty()) return;
  stream << "(\n";
  for (const auto& child : module.registered().children) {
    print_tree(stream << indent << "  (" << child->name << "): ", *child->module, indent + "  ");
    stream << "\n";
  }
  stream << indent << ")";
}

const std::string& name_of(const Entries::value_type& entry) { return entry.first; }
const std::string& name_of(const std::shared_ptr<Child>& child) { return child->name; }

// The entry of a clone that stands for one of its original's.
template <class Entry>
const Entry& counterpart(const std::vector<Entry>& entries, const Entry& original) {
  for (const Entry& entry : entries) {
    if (name_of(entry) == name_of(original)) return entry;
  }
  refuse("clone", "reset() does not register '", name_of(original), "'");
}

}  // namespace

void detail::fail_on_empty_holder() { fail("ModuleHolder", "the holder is empty: no module has been assigned to it"); }

void detail::fail_on_type(const std::type_info& wanted, const std::type_info& held) {
  throw Error(wick::concat("expected the type ", type_name(wanted), ", got ", type_name(held)));
}

namespace nn {

Module::Module() = default;
Module::Module(std::string name) : name_(std::move(name)) {}
Module::Module(const Module& other) : Module() { *this = other; }
Module::~Module() = default;

// NOLINTNEXTLINE(bugprone-unhandled-self-assignment,cert-oop54-cpp): each member handles it
Module& Module::operator=(const Module& other) {
  registered_ = Registered(other.registered_);
  training_ = other.training_;
  name_ = other.name_;
  return *this;
}

// Not in the constructor, where the class is still Module.
const std::string& Module::name() const {
  if (!name_) name_ = type_name(typeid(*this));
  return *name_;
}

// Unlike wick's, these two keep an undefined tensor, to which a program may assign.
Tensor& Module::register_parameter(const std::string& name, const Tensor& tensor, bool requires_grad) {
  check_new_name(name);
  if (tensor.defined()) tensor.requires_grad_(requires_grad);
  return registered_.parameters.emplace_back(name, tensor).second;
}

Tensor& Module::register_buffer(const std::string& name, const Tensor& tensor) {
  check_new_name(name);
  return registered_.buffers.emplace_back(name, tensor).second;
}

// A replacement gets a new place, as a copy of this module shares the old one.
void Module::put_child(const std::string& name, const std::shared_ptr<Native>& module, bool replaces) {
  check_child(name, module.get());
  const auto child = std::make_shared<Child>(Child{.name = name, .module = module, .direct = module});
  for (auto& place : registered_.children) {
    if (replaces && place->name == name) return void(place = child);
  }
  if (replaces) refuse("replace_module", "there is no child '", name, "'");
  check_new_name(name);
  registered_.children.push_back(child);
}

Native* Module::stand_in() const {
  const std::shared_ptr<Child> place = place_.lock();
  return place && place->module.get() != this ? place->module.get() : nullptr;
}

Entries Module::list_tensors(Entries Registered::*kind, bool recurse) const {
  Entries all;
  if (recurse) collect(kind, "", all);
  for (const auto& [name, tensor] : registered_.*kind) {
    if (!recurse && tensor.defined()) all.emplace_back(name, tensor);
  }
  return all;
}

OrderedDict<std::string, Tensor> Module::named_parameters(bool recurse) const {
  return dict_of("Parameter", list_tensors(&Registered::parameters, recurse));
}
OrderedDict<std::string, Tensor> Module::named_buffers(bool recurse) const {
  return dict_of("Buffer", list_tensors(&Registered::buffers, recurse));
}
std::vector<Tensor> Module::parameters(bool recurse) const {
  return values_of(list_tensors(&Registered::parameters, recurse));
}
std::vector<Tensor> Module::buffers(bool recurse) const {
  return values_of(list_tensors(&Registered::buffers, recurse));
}

OrderedDict<std::string, std::shared_ptr<Module>> Module::named_children() const {
  OrderedDict<std::string, std::shared_ptr<Module>> all("Submodule");
  for (const auto& child : registered_.children) {
    if (Module* module = as_torch(*child->module)) all.insert(child->name, {child->module, module});
  }
  return all;
}

OrderedDict<std::string, std::shared_ptr<Module>> Module::named_modules(const std::string& name_prefix,
                                                                        bool include_self) const {
  OrderedDict<std::string, std::shared_ptr<Module>> all("Submodule");
  if (include_self) {
    const std::shared_ptr<const Module> self = weak_from_this().lock();
    if (!self) fail("modules", name(), " is not in a holder or a shared_ptr, so it cannot list itself: pass false");
    all.insert(name_prefix, std::const_pointer_cast<Module>(self));
  }
  for (const auto& child : named_children()) all.update(child.value()->named_modules(joined(name_prefix, child.key())));
  return all;
}

void Module::apply(const ConstNamedModuleApplyFunction& function, const std::string& name_prefix) const {
  function(name_prefix, *this);
  for (const auto& child : named_children()) std::as_const(**child).apply(function, joined(name_prefix, child.key()));
}

void Module::apply(const NamedModuleApplyFunction& function, const std::string& name_prefix) {
  std::as_const(*this).apply(
      [&](const std::string& name, const Module& module) { function(name, const_cast<Module&>(module)); }, name_prefix);
}

void Module::apply(const NamedModulePointerApplyFunction& function, const std::string& name_prefix) const {
  for (const auto& item : named_modules(name_prefix)) function(item.key(), *item);
}

void Module::to(Device device, Dtype dtype, bool non_blocking) {
  move_tree(TensorOptions(device).dtype(dtype), calling_to(&device, &dtype, non_blocking));
}
void Module::to(Dtype dtype, bool non_blocking) { move_tree(dtype, calling_to(nullptr, &dtype, non_blocking)); }
void Module::to(Device device, bool non_blocking) { move_tree(device, calling_to(&device, nullptr, non_blocking)); }

void Module::save(serialize::OutputArchive& archive) const { save_tree(registered_, archive); }

void Module::pretty_print(std::ostream& stream) const { stream << name(); }

Module::ForwardDefaults Module::forward_defaults() const { return {}; }

std::shared_ptr<Module> Module::clone(const std::optional<Device>& /*device*/) const {
  refuse("clone", "", name(), " cannot be cloned: derive it from torch::nn::Cloneable");
}

void Module::become_clone(const Module& /*original*/, const std::optional<Device>& device) { Module::clone(device); }

void Module::forget_registered() { registered_ = {}; }

void Module::copy_state(Native& copy, const Native& original, const std::optional<Device>& device) {
  const Registered& from = original.registered();
  const Registered& into = copy.registered();
  const auto check = [&](const char* what, size_t before, size_t after) {
    if (before == after) return;
    fail("clone", type_name(typeid(original)), " has ", before, " ", what, ", but its reset() registers ", after,
         "; register them there and not in the constructor");
  };
  check("parameters", from.parameters.size(), into.parameters.size());
  check("buffers", from.buffers.size(), into.buffers.size());
  check("children", from.children.size(), into.children.size());
  if (as_torch(original) != nullptr && as_torch(original)->stand_in() != nullptr) {
    refuse("clone", "an adapter or another layer stands in for a ", type_name(typeid(original)), "");
  }
  for (const auto kind : {&Registered::parameters, &Registered::buffers}) {
    for (const auto& entry : from.*kind) {
      const Tensor& x = entry.second;
      if (x.defined())
        counterpart(into.*kind, entry).second.set_data(x.detach().to(device.value_or(x.device())).clone());
    }
  }
  for (const auto& place : from.children) {
    const Native& source = *place->module;
    Native& child = *counterpart(into.children, place)->module;
    if (typeid(child) != typeid(source)) {
      fail("clone", "the child '", place->name, "' is a ", type_name(typeid(source)), ", but reset() makes a ",
           type_name(typeid(child)));
    }
    as_torch(child) != nullptr ? as_torch(child)->become_clone(*as_torch(source), device)
                               : copy_state(child, source, device);
  }
}

std::ostream& operator<<(std::ostream& stream, const Module& module) {
  print_tree(stream, module, "");
  return stream;
}

serialize::OutputArchive& operator<<(serialize::OutputArchive& archive, const std::shared_ptr<Module>& module) {
  if (!module) fail("torch::save", "the module is null");
  module->save(archive);
  return archive;
}

}  // namespace nn
}  // namespace torch
