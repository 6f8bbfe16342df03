// A list of modules that its owner calls.
#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "torch/nn/cloneable.h"
#include "torch/nn/modules/container/any.h"

namespace torch::nn {

/// The modules are named "0", "1", ... Each may be given by value, in a holder or in a shared_ptr.
class ModuleListImpl : public Cloneable<ModuleListImpl> {
 public:
  using Iterator = std::vector<std::shared_ptr<Module>>::iterator;
  using ConstIterator = std::vector<std::shared_ptr<Module>>::const_iterator;

  ModuleListImpl();
  template <detail::Shareable... Modules>
  requires(sizeof...(Modules) != 1 || !(std::is_base_of_v<ModuleListImpl, std::remove_cvref_t<Modules>> &&
                                        ...)) explicit ModuleListImpl(Modules&&... modules)
      : ModuleListImpl() {
    (push_back(std::forward<Modules>(modules)), ...);
  }

  void reset() override {}
  std::shared_ptr<Module> clone(const std::optional<Device>& device = {}) const override;
  void pretty_print(std::ostream& stream) const override;

  template <detail::Shareable Given>
  void insert(size_t index, Given&& module) {
    put(index, detail::share(std::forward<Given>(module)));
  }
  template <detail::Shareable Given>
  void push_back(Given&& module) {
    insert(size(), std::forward<Given>(module));
  }
  template <class Modules>
  void extend(const Modules& modules) {
    for (const auto& module : modules) push_back(module);
  }

  size_t size() const noexcept { return modules_.size(); }
  bool is_empty() const noexcept { return modules_.empty(); }
  Iterator begin() { return modules_.begin(); }
  Iterator end() { return modules_.end(); }
  ConstIterator begin() const { return modules_.begin(); }
  ConstIterator end() const { return modules_.end(); }

  // One module. A wrong index or type is an error.
  std::shared_ptr<Module> ptr(size_t index) const;
  std::shared_ptr<Module> operator[](size_t index) const { return ptr(index); }
  template <class Type>
  std::shared_ptr<Type> ptr(size_t index) const {
    return detail::checked_cast<Type>(ptr(index));
  }
  template <class Type>
  Type& at(size_t index) const {
    return *ptr<Type>(index);
  }

 private:
  void put(size_t index, const std::shared_ptr<Module>& module);

  std::vector<std::shared_ptr<Module>> modules_;
};
TORCH_MODULE(ModuleList);

}  // namespace torch::nn
