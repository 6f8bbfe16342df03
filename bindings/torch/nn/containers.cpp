// The modules that hold other modules.
#include <ostream>

#include "runtime/fail.h"
#include "runtime/type_name.h"
#include "torch/nn/modules/container/functional.h"
#include "torch/nn/modules/container/moduledict.h"
#include "torch/nn/modules/container/modulelist.h"
#include "torch/nn/modules/container/parameterlist.h"
#include "torch/nn/modules/container/sequential.h"

namespace torch::nn {

using wick::fail;

const std::shared_ptr<wick::nn::Module>& AnyModule::held() const {
  if (is_empty()) fail("AnyModule", "it holds no module");
  return module_;
}

const std::type_info& AnyModule::type_info() const {
  const wick::nn::Module& module = *held();
  return typeid(module);
}

AnyModule AnyModule::clone(std::optional<Device> device) const {
  AnyModule copy = *this;
  if (!is_empty()) copy.module_ = ptr()->clone(device);
  return copy;
}

AnyValue AnyModule::call(std::vector<AnyValue> args) const {
  const size_t given = args.size();
  if (const auto* module = dynamic_cast<const Module*>(held().get()); module != nullptr && given < arguments_) {
    for (auto& [position, value] : module->forward_defaults()) {
      if (position == args.size()) args.push_back(std::move(value));
    }
  }
  if (args.size() != arguments_) {
    fail(wick::type_name(type_info()), "forward() takes ", arguments_, " arguments, got ", given,
         given < arguments_ ? "; list its defaults with FORWARD_HAS_DEFAULT_ARGS" : "");
  }
  return slot_ && given == 1 ? AnyValue(slot_(args[0].get<Tensor>())) : call_(*module_, args);
}

SequentialImpl::SequentialImpl() = default;

SequentialImpl::SequentialImpl(const OrderedDict<std::string, AnyModule>& modules) {
  for (const auto& item : modules) append(item.key(), *item);
}

Sequential::Sequential(std::initializer_list<NamedAnyModule> modules)
    : ModuleHolder(std::make_shared<SequentialImpl>(modules)) {}

SequentialImpl::SequentialImpl(std::initializer_list<NamedAnyModule> modules) {
  for (const NamedAnyModule& item : modules) append(item.name(), item.module());
}

std::shared_ptr<Module> SequentialImpl::clone(const std::optional<Device>& device) const {
  auto copy = std::make_shared<SequentialImpl>();
  for (size_t i = 0; i < size(); ++i) copy->append(registered_.children.at(i)->name, modules_[i].clone(device));
  return copy;
}

void SequentialImpl::pretty_print(std::ostream& stream) const { stream << "torch::nn::Sequential"; }

void SequentialImpl::append(const std::string& name, AnyModule module) {
  if (const auto layer = std::dynamic_pointer_cast<wick::nn::Layer>(module.held())) {
    module.slot_ = add(name, layer);
  } else {
    register_module(name, module.held());
  }
  modules_.push_back(std::move(module));
}

const AnyModule& SequentialImpl::entry(size_t index) const {
  if (index >= size()) fail("Sequential", "there is no module ", index, " among ", size());
  return modules_[index];
}

AnyValue SequentialImpl::run(std::vector<AnyValue> args) {
  AnyValue value = entry(0).call(std::move(args));
  for (size_t i = 1; i < size(); ++i) value = modules_[i].any_forward(std::move(value));
  return value;
}

ModuleListImpl::ModuleListImpl() = default;

std::shared_ptr<Module> ModuleListImpl::clone(const std::optional<Device>& device) const {
  auto copy = std::make_shared<ModuleListImpl>();
  for (const auto& module : modules_) copy->push_back(module->clone(device));
  return copy;
}

void ModuleListImpl::pretty_print(std::ostream& stream) const { stream << "torch::nn::ModuleList"; }

std::shared_ptr<Module> ModuleListImpl::ptr(size_t index) const {
  if (index >= size()) fail("ModuleList", "there is no module ", index, " among ", size());
  return modules_[index];
}

void ModuleListImpl::put(size_t index, const std::shared_ptr<Module>& module) {
  if (index > size()) fail("ModuleList", "cannot insert at ", index, " among ", size(), " modules");
  register_module(std::to_string(size()), module);
  modules_.insert(modules_.begin() + static_cast<std::ptrdiff_t>(index), module);
  for (size_t i = index; i < size(); ++i) replace_module(std::to_string(i), modules_[i]);
}

ModuleDictImpl::ModuleDictImpl(const Pairs& modules) { update(modules); }

std::shared_ptr<Module> ModuleDictImpl::clone(const std::optional<Device>& device) const {
  Pairs copies = items();
  for (auto& entry : copies) entry.second = entry.second->clone(device);
  return std::make_shared<ModuleDictImpl>(copies);
}

void ModuleDictImpl::pretty_print(std::ostream& stream) const { stream << "torch::nn::ModuleDict"; }

void ModuleDictImpl::update(const Pairs& modules) {
  for (const auto& [key, module] : modules) {
    contains(key) ? modules_[key] = replace_module(key, module) : modules_.insert(key, register_module(key, module));
  }
}

std::shared_ptr<Module> ModuleDictImpl::pop(const std::string& key) {
  std::shared_ptr<Module> module = modules_[key];
  unregister_module(key);
  modules_.erase(std::string(key));
  return module;
}

std::shared_ptr<Module> ParameterListImpl::clone(const std::optional<Device>& device) const {
  auto copy = std::make_shared<ParameterListImpl>();
  for (const Tensor& x : parameters())
    copy->append(x.detach().to(device.value_or(x.device())).clone().requires_grad_(x.requires_grad()));
  return copy;
}

void ParameterListImpl::pretty_print(std::ostream& stream) const {
  stream << "torch::nn::ParameterList(" << size() << " tensors)";
}

void ParameterListImpl::append(const Tensor& tensor) {
  items_.insert(std::to_string(size()), register_parameter(std::to_string(size()), tensor, tensor.requires_grad()));
}

Tensor& ParameterListImpl::at(size_t index) {
  if (index >= size()) fail("ParameterList", "there is no parameter ", index, " among ", size());
  return registered_.parameters[index].second;
}

FunctionalImpl::FunctionalImpl(Function function) : function_(std::move(function)) {
  if (!function_) fail("Functional", "the function is empty");
}

void FunctionalImpl::pretty_print(std::ostream& stream) const { stream << "torch::nn::Functional()"; }

}  // namespace torch::nn
