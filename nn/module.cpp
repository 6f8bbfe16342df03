// Builds, lists and edits the module tree.
#include "wick/nn/module.h"

#include <algorithm>
#include <typeinfo>
#include <unordered_set>

#include "nn/inference.h"
#include "nn/living_modules.h"
#include "nn/paths.h"
#include "nn/state_guard.h"
#include "runtime/fail.h"
#include "wick/modes.h"

namespace wick::nn {
namespace {

using detail::Entries;
using detail::Registered;

// Every program links these messages, so they share one instance of fail().
[[noreturn]] void refuse(const char* before, const std::string& name, const char* after) {
  fail("Module", before, name, after);
}

Entries without_repeats(Entries entries) {
  std::unordered_set<const TensorImpl*> seen;
  std::erase_if(entries, [&](const auto& entry) { return !seen.insert(&entry.second.impl()).second; });
  return entries;
}

// Calls `visit` on a module and on all below it.
template <class Visit>
void walk(const Module& module, const Visit& visit) {
  visit(module);
  for (const auto& child : module.registered().children) walk(*child->module, visit);
}

bool contains(const Module& tree, const Module* module) {
  bool found = false;
  walk(tree, [&](const Module& one) { found |= &one == module; });
  return found;
}

bool is_same(const Entries::value_type& a, const Entries::value_type& b) { return a.second.is_same(b.second); }

// The gradient moves with it, and handles stay valid. A dtype applies only if the tensor is of floating point.
void move_tensor(const Tensor& tensor, const TensorOptions& options) {
  if (!is_floating_point(options.dtype())) fail("Module::to", "expected a floating-point dtype, got ", options.dtype());
  const NoGradGuard no_grad;
  const TensorOptions wanted = tensor.is_floating_point() ? options : options.dtype(tensor.dtype());
  const Tensor grad = tensor.grad().defined() ? tensor.grad().to(wanted) : Tensor();
  tensor.set_data(tensor.to(wanted));
  tensor.mutable_grad() = grad;
}

void move_tensors(const Registered& own, const TensorOptions& options, const std::function<bool(Module&)>& moves) {
  for (const auto& child : own.children) {
    if (!moves || !moves(*child->module)) move_tensors(child->module->registered(), options, moves);
  }
  for (const Entries* kind : {&own.parameters, &own.buffers}) {
    for (const auto& [name, tensor] : *kind) {
      if (tensor.defined()) move_tensor(tensor, options);
    }
  }
}

}  // namespace

Module::Module() { note_alive(this); }

Module::Module(Module&& other) noexcept(false) : Module() {
  registered_ = std::move(other.registered_);
  training_ = other.training_;
}

Module::~Module() { note_dead(this); }

detail::Extent Module::extent() const { return {this, dynamic_cast<const void*>(this), static_cast<const End*>(this)}; }

// A plain member's tensors are in order if the tree holds them under some name.
void Module::check_plain_members() const {
  std::vector<detail::Extent> extents;
  walk(*this, [&](const Module& module) { extents.push_back(module.extent()); });
  const std::vector<Module*> members = modules_within(extents);
  const Entries listed = members.empty() ? Entries() : all_state();
  for (const Module* member : members) {
    for (const auto& entry : member->all_state()) {
      if (std::any_of(listed.begin(), listed.end(), [&](const auto& other) { return is_same(entry, other); })) continue;
      fail("Module", "a module that is a plain member of another would have its '", entry.first, "' ",
           entry.second.sizes(), " neither trained nor saved; register it with add(), as in ",
           "nn::Slot<nn::Linear> fc = add(\"fc\", nn::Linear(4, 2))");
    }
  }
}

void Module::check_new_name(const std::string& name) const {
  if (name.empty() || name.find('.') != std::string::npos) refuse("'", name, "' is empty or holds a dot");
  const auto has_name = [&](const auto& entry) { return entry.first == name; };
  const auto& [parameters, buffers, children] = registered_;
  if (std::ranges::any_of(parameters, has_name) || std::ranges::any_of(buffers, has_name) ||
      std::ranges::any_of(children, [&](const auto& child) { return child->name == name; })) {
    refuse("the name '", name, "' is already in use");
  }
}

void Module::check_child(const std::string& name, const Module* module) const {
  if (module == nullptr) refuse("the child '", name, "' is null");
  if (contains(*module, this)) refuse("the child '", name, "' would contain itself");
}

std::shared_ptr<detail::Child> Module::add_child(const std::string& name, std::shared_ptr<Module> module) {
  check_new_name(name);
  check_child(name, module.get());
  return registered_.children.emplace_back(std::make_shared<detail::Child>(detail::Child{name, std::move(module)}));
}

void Module::remove(const std::string& name) {
  if (std::erase_if(registered_.children, [&](const auto& child) { return child->name == name; }) == 0) {
    refuse("there is no child '", name, "'");
  }
}

Tensor Module::register_parameter(const std::string& name, const Tensor& tensor, bool requires_grad) {
  check_new_name(name);
  if (!tensor.defined()) return tensor;
  if (!tensor.is_leaf()) refuse("the parameter '", name, "' is the result of an op; detach() it");
  registered_.parameters.emplace_back(name, tensor.requires_grad_(requires_grad));
  return tensor;
}

Tensor Module::register_buffer(const std::string& name, const Tensor& tensor) {
  check_new_name(name);
  if (tensor.defined()) registered_.buffers.emplace_back(name, tensor);
  return tensor;
}

void Module::collect(Entries Registered::*kind, const std::string& prefix, Entries& entries) const {
  for (const auto& [name, tensor] : registered_.*kind) {
    if (tensor.defined()) entries.emplace_back(joined(prefix, name), tensor);
  }
  for (const auto& child : registered_.children) child->module->collect(kind, joined(prefix, child->name), entries);
}

Entries Module::all_state() const {
  Entries entries;
  collect(&Registered::parameters, "", entries);
  collect(&Registered::buffers, "", entries);
  return entries;
}

Entries Module::named_parameters() const {
  check_plain_members();
  Entries entries;
  collect(&Registered::parameters, "", entries);
  return without_repeats(std::move(entries));
}

Entries Module::named_buffers() const {
  check_plain_members();
  Entries entries;
  collect(&Registered::buffers, "", entries);
  return without_repeats(std::move(entries));
}

std::vector<Tensor> Module::parameters() const {
  std::vector<Tensor> tensors;
  for (const auto& entry : named_parameters()) tensors.push_back(entry.second);
  return tensors;
}

std::vector<std::pair<std::string, Module*>> Module::named_modules() {
  std::vector<std::pair<std::string, Module*>> modules{{"", this}};
  std::unordered_set<const Module*> seen;
  for (const auto& child : registered_.children) {
    for (const auto& [name, module] : child->module->named_modules()) {
      if (seen.insert(module).second)
        modules.emplace_back(name.empty() ? child->name : joined(child->name, name), module);
    }
  }
  return modules;
}

// The parent of the module at `path`, and its place there.
std::pair<const Module*, std::shared_ptr<detail::Child>> Module::find_child(const char* where,
                                                                            const std::string& path) const {
  const Module* parent = this;
  for (size_t start = 0;;) {
    const size_t dot = path.find('.', start);
    const std::string name = path.substr(start, dot - start);
    const auto& children = parent->registered_.children;
    const auto found = std::find_if(children.begin(), children.end(), [&](const auto& c) { return c->name == name; });
    if (found == children.end()) fail(where, "there is no module '", path.substr(0, dot), "'");
    if (dot == std::string::npos) return {parent, *found};
    parent = (*found)->module.get();
    start = dot + 1;
  }
}

std::shared_ptr<Module> Module::get_submodule(const std::string& path) const {
  return find_child("get_submodule", path).second->module;
}

std::shared_ptr<Module> Module::replace_submodule(const std::string& path, std::shared_ptr<Module> module) {
  const auto [parent, child] = find_child("replace_submodule", path);
  if (!module) fail("replace_submodule", "the new module for '", path, "' is null");
  if (child->fits != nullptr && !child->fits(*module)) {
    fail("replace_submodule", "the new module is not of the type that the parent of '", path,
         "' calls; a Slot<Layer> would take any layer");
  }
  if (contains(*module, parent)) fail("replace_submodule", "the new module for '", path, "' would contain itself");
  if (const auto& direct = child->direct; direct && module != direct) {
    const std::shared_ptr<const Module> native = direct->native_layer();
    const Module& successor = *module;
    if (!native || !direct->defer_to(child, successor)) {
      fail("replace_submodule", "the parent of '", path, "' calls it directly, and would not call the new module");
    }
    // A binding's layer takes its place back from a mere likeness, such as the one that an adapter had wrapped.
    const Module& likeness = *native;
    if (typeid(likeness) == typeid(successor) &&
        std::ranges::equal(likeness.all_state(), successor.all_state(), is_same))
      module = direct;
  }
  module->train(parent->training_);
  return std::exchange(child->module, std::move(module));
}

void Module::adopt(Module& other) {
  if (contains(other, this)) fail("adopt", "the module would contain itself");
  for (const auto& child : other.registered_.children) check_new_name(child->name);
  for (const Entries* entries : {&other.registered_.parameters, &other.registered_.buffers}) {
    for (const auto& entry : *entries) check_new_name(entry.first);
  }
  const auto take = [](auto& own, auto& others) {
    own.insert(own.end(), others.begin(), others.end());
    others.clear();
  };
  take(registered_.parameters, other.registered_.parameters);
  take(registered_.buffers, other.registered_.buffers);
  take(registered_.children, other.registered_.children);
}

NamedTensors Module::state_dict(bool repeat_tied) const {
  check_plain_members();
  NamedTensors state;
  for (const auto& [name, tensor] : repeat_tied ? all_state() : without_repeats(all_state())) {
    state.emplace(name, tensor.detach());
  }
  return state;
}

void Module::train(bool on) {
  training_ = on;
  for (const auto& child : registered_.children) child->module->train(on);
  for (Module* member : modules_within({extent()})) member->train(on);
}

bool Module::is_training() const { return training_ && !Inference::is_on(); }

void Module::zero_grad(bool set_to_none) {
  for (const auto& child : registered_.children) child->module->zero_grad(set_to_none);
  for (const auto& [name, parameter] : registered_.parameters) {
    if (!parameter.defined() || !parameter.grad().defined()) continue;
    parameter.mutable_grad() = set_to_none ? Tensor() : parameter.grad().detach().zero_();
  }
}

void Module::requires_grad_(bool requires_grad) {
  for (const Tensor& parameter : parameters()) {
    if (parameter.is_floating_point()) parameter.requires_grad_(requires_grad);
  }
}

void Module::to(const TensorOptions& options) {
  check_plain_members();
  move_tree(options, nullptr);
}

void Module::move_tree(const TensorOptions& options, const std::function<bool(Module&)>& moves) {
  StateGuard guard;
  for (const auto& [name, tensor] : all_state()) guard.keep(tensor);
  move_tensors(registered_, options, moves);
  guard.tie_again();
  guard.commit();
}

Tensor Layer::forward_with(const Tensor& input, const Epilogue& epilogue) {
  return apply_epilogue(forward(input), epilogue);
}

}  // namespace wick::nn
