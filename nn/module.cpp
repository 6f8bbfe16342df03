// Builds, lists and edits the module tree.
#include "wick/nn/module.h"

#include <algorithm>
#include <unordered_set>

#include "nn/inference.h"
#include "nn/living_modules.h"
#include "nn/move_state.h"
#include "nn/state_guard.h"
#include "runtime/fail.h"

namespace wick::nn {
namespace {

using Entries = std::vector<std::pair<std::string, Tensor>>;

std::string joined(const std::string& prefix, const std::string& name) {
  return prefix.empty() ? name : prefix + "." + name;
}

Entries without_repeats(Entries entries) {
  std::unordered_set<const TensorImpl*> seen;
  std::erase_if(entries, [&](const auto& entry) { return !seen.insert(&entry.second.impl()).second; });
  return entries;
}

bool contains(Module& tree, const Module* module) {
  const auto modules = tree.named_modules();
  return std::any_of(modules.begin(), modules.end(), [&](const auto& entry) { return entry.second == module; });
}

}  // namespace

Module::Module() { note_alive(this); }

Module::Module(Module&& other) noexcept(false) : Module() {
  parameters_ = std::move(other.parameters_);
  buffers_ = std::move(other.buffers_);
  children_ = std::move(other.children_);
  training_ = other.training_;
}

Module::~Module() { note_dead(this); }

std::vector<Module*> Module::plain_members() const {
  std::vector<Module*> members = modules_between(dynamic_cast<const void*>(this), static_cast<const End*>(this));
  std::erase(members, this);
  return members;
}

// A plain member's tensors are in order if the tree holds them under some name.
void Module::check_plain_members(const Module& root) const {
  const auto state_of = [](const Module& module) {
    Entries entries;
    module.collect(&Module::parameters_, "", entries);
    module.collect(&Module::buffers_, "", entries);
    return entries;
  };
  for (const Module* member : plain_members()) {
    const Entries listed = state_of(root);
    for (const auto& entry : state_of(*member)) {
      const auto is_same = [&](const auto& other) { return other.second.is_same(entry.second); };
      if (std::any_of(listed.begin(), listed.end(), is_same)) continue;
      fail("Module", "a module that is a plain member of another would have its '", entry.first, "' ",
           entry.second.sizes(), " neither trained nor saved; register it with add(), as in ",
           "nn::Slot<nn::Linear> fc = add(\"fc\", nn::Linear(4, 2))");
    }
  }
  for (const auto& child : children_) child->module->check_plain_members(root);
}

void Module::check_new_name(const std::string& name) const {
  if (name.empty() || name.find('.') != std::string::npos) fail("Module", "'", name, "' is empty or holds a dot");
  const auto has_name = [&](const auto& entry) { return entry.first == name; };
  if (std::any_of(parameters_.begin(), parameters_.end(), has_name) ||
      std::any_of(buffers_.begin(), buffers_.end(), has_name) ||
      std::any_of(children_.begin(), children_.end(), [&](const auto& child) { return child->name == name; })) {
    fail("Module", "the name '", name, "' is already in use");
  }
}

std::shared_ptr<detail::Child> Module::add_child(const std::string& name, std::shared_ptr<Module> module) {
  check_new_name(name);
  if (!module) fail("Module", "the child '", name, "' is null");
  if (contains(*module, this)) fail("Module", "the child '", name, "' would contain itself");
  return children_.emplace_back(std::make_shared<detail::Child>(detail::Child{name, std::move(module)}));
}

void Module::remove(const std::string& name) {
  if (std::erase_if(children_, [&](const auto& child) { return child->name == name; }) == 0) {
    fail("Module", "there is no child '", name, "'");
  }
}

Tensor Module::register_parameter(const std::string& name, const Tensor& tensor, bool requires_grad) {
  check_new_name(name);
  if (!tensor.defined()) return tensor;
  if (!tensor.is_leaf()) fail("Module", "the parameter '", name, "' is the result of an op; detach() it");
  parameters_.emplace_back(name, tensor.requires_grad_(requires_grad));
  return tensor;
}

Tensor Module::register_buffer(const std::string& name, const Tensor& tensor) {
  check_new_name(name);
  if (tensor.defined()) buffers_.emplace_back(name, tensor);
  return tensor;
}

void Module::collect(Entries Module::*kind, const std::string& prefix, Entries& entries) const {
  for (const auto& [name, tensor] : this->*kind) entries.emplace_back(joined(prefix, name), tensor);
  for (const auto& child : children_) child->module->collect(kind, joined(prefix, child->name), entries);
}

Entries Module::all_state() const {
  check_plain_members(*this);
  Entries entries;
  collect(&Module::parameters_, "", entries);
  collect(&Module::buffers_, "", entries);
  return entries;
}

Entries Module::named_parameters() const {
  check_plain_members(*this);
  Entries entries;
  collect(&Module::parameters_, "", entries);
  return without_repeats(std::move(entries));
}

Entries Module::named_buffers() const {
  check_plain_members(*this);
  Entries entries;
  collect(&Module::buffers_, "", entries);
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
  for (const auto& child : children_) {
    for (const auto& [name, module] : child->module->named_modules()) {
      if (seen.insert(module).second)
        modules.emplace_back(name.empty() ? child->name : joined(child->name, name), module);
    }
  }
  return modules;
}

// The parent of the module at `path`, and its place there.
std::pair<const Module*, detail::Child*> Module::find_child(const char* where, const std::string& path) const {
  const Module* parent = this;
  for (size_t start = 0;;) {
    const size_t dot = path.find('.', start);
    const std::string name = path.substr(start, dot - start);
    const auto& children = parent->children_;
    const auto found = std::find_if(children.begin(), children.end(), [&](const auto& c) { return c->name == name; });
    if (found == children.end()) fail(where, "there is no module '", path.substr(0, dot), "'");
    if (dot == std::string::npos) return {parent, found->get()};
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
  module->train(parent->training_);
  return std::exchange(child->module, std::move(module));
}

void Module::adopt(Module& other) {
  if (contains(other, this)) fail("adopt", "the module would contain itself");
  for (const auto& child : other.children_) check_new_name(child->name);
  for (const Entries* entries : {&other.parameters_, &other.buffers_}) {
    for (const auto& entry : *entries) check_new_name(entry.first);
  }
  const auto take = [](auto& own, auto& others) {
    own.insert(own.end(), others.begin(), others.end());
    others.clear();
  };
  take(parameters_, other.parameters_);
  take(buffers_, other.buffers_);
  take(children_, other.children_);
}

NamedTensors Module::state_dict(bool repeat_tied) const {
  NamedTensors state;
  for (const auto& [name, tensor] : repeat_tied ? all_state() : without_repeats(all_state())) {
    state.emplace(name, tensor.detach());
  }
  return state;
}

void Module::train(bool on) {
  training_ = on;
  for (const auto& child : children_) child->module->train(on);
  for (Module* member : plain_members()) member->train(on);
}

bool Module::is_training() const { return training_ && !Inference::is_on(); }

void Module::zero_grad() {
  for (const Tensor& parameter : parameters()) parameter.mutable_grad() = {};
}

void Module::requires_grad_(bool requires_grad) {
  for (const Tensor& parameter : parameters()) {
    if (parameter.is_floating_point()) parameter.requires_grad_(requires_grad);
  }
}

void Module::to(const TensorOptions& options) {
  StateGuard guard;
  for (const auto& [name, tensor] : without_repeats(all_state())) {
    guard.keep(tensor);
    move_state(tensor, options);
  }
  guard.tie_again();
  guard.commit();
}

Tensor Layer::forward_with(const Tensor& input, const Epilogue& epilogue) {
  return apply_epilogue(forward(input), epilogue);
}

}  // namespace wick::nn
