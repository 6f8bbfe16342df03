// Modules by name, which their owner calls.
#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "torch/nn/modules/container/modulelist.h"

namespace torch::nn {

/// It keeps the order of insertion.
class ModuleDictImpl : public Cloneable<ModuleDictImpl> {
 public:
  using Pairs = std::vector<std::pair<std::string, std::shared_ptr<Module>>>;
  using Dict = OrderedDict<std::string, std::shared_ptr<Module>>;

  explicit ModuleDictImpl(const Pairs& modules = {});
  explicit ModuleDictImpl(const Dict& modules) : ModuleDictImpl(modules.pairs()) {}

  void reset() override {}
  std::shared_ptr<Module> clone(const std::optional<Device>& device = {}) const override;
  void pretty_print(std::ostream& stream) const override;

  /// Adds modules, or replaces those of the same name.
  void update(const Pairs& modules);
  template <class Items>
  void update(const Items& modules) {
    for (const auto& item : modules) update(Pairs{{item.key(), item.value()}});
  }
  std::shared_ptr<Module> pop(const std::string& key);
  void clear() {
    while (!empty()) pop(modules_.back().key());
  }

  size_t size() const noexcept { return modules_.size(); }
  bool empty() const noexcept { return modules_.is_empty(); }
  bool contains(const std::string& key) const { return modules_.contains(key); }
  Pairs items() const { return modules_.pairs(); }
  std::vector<std::string> keys() const { return modules_.keys(); }
  std::vector<std::shared_ptr<Module>> values() const { return modules_.values(); }
  Dict::ConstIterator begin() const { return modules_.begin(); }
  Dict::ConstIterator end() const { return modules_.end(); }

  // One module. A wrong key or type is an error.
  std::shared_ptr<Module> operator[](const std::string& key) const { return modules_[key]; }
  template <class Type>
  Type& at(const std::string& key) const {
    return *detail::checked_cast<Type>(modules_[key]);
  }

 private:
  Dict modules_ = Dict(std::string("Submodule"));
};
TORCH_MODULE(ModuleDict);

}  // namespace torch::nn
