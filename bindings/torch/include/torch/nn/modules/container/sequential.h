// Modules that run one after another.
#pragma once

#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "torch/nn/cloneable.h"
#include "torch/nn/modules/container/any.h"

namespace torch::nn {

/// Each module gets the result of the one before. They are named "0", "1", ... unless names are given.
class SequentialImpl : public Cloneable<SequentialImpl> {
 public:
  using Iterator = std::vector<AnyModule>::iterator;
  using ConstIterator = std::vector<AnyModule>::const_iterator;

  SequentialImpl();
  template <class... Modules>
  requires(sizeof...(Modules) != 1 || !(std::is_base_of_v<SequentialImpl, std::remove_cvref_t<Modules>> && ...)) &&
      (std::is_constructible_v<AnyModule, Modules> && ...) explicit SequentialImpl(Modules&&... modules)
      : SequentialImpl() {
    (push_back(std::forward<Modules>(modules)), ...);
  }
  explicit SequentialImpl(const OrderedDict<std::string, AnyModule>& modules);
  explicit SequentialImpl(std::initializer_list<NamedAnyModule> modules);

  void reset() override {}
  std::shared_ptr<Module> clone(const std::optional<Device>& device = {}) const override;
  void pretty_print(std::ostream& stream) const override;

  /// The arguments go to the first module, and the last must return a `Result`.
  template <class Result = Tensor, class... Args>
  Result forward(Args&&... args) {
    return run(detail::any_values(std::forward<Args>(args)...)).template get<Result>();
  }

  /// Appends whatever an AnyModule can be made from.
  template <class Given>
  void push_back(const std::string& name, Given&& module) {
    append(name, AnyModule(std::forward<Given>(module)));
  }
  template <class Given>
  void push_back(Given&& module) {
    push_back(std::to_string(size()), std::forward<Given>(module));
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
  std::shared_ptr<Module> ptr(size_t index) const { return entry(index).ptr(); }
  std::shared_ptr<Module> operator[](size_t index) const { return ptr(index); }
  template <class Type>
  std::shared_ptr<Type> ptr(size_t index) const {
    return entry(index).ptr<Type>();
  }
  template <class Type>
  Type& at(size_t index) const {
    return *ptr<Type>(index);
  }

 private:
  void append(const std::string& name, AnyModule module);
  const AnyModule& entry(size_t index) const;
  AnyValue run(std::vector<AnyValue> args);

  std::vector<AnyModule> modules_;
};

/// The shared handle to a SequentialImpl.
class Sequential : public ModuleHolder<SequentialImpl> {
 public:
  using ModuleHolder::ModuleHolder;
  Sequential() = default;
  Sequential(std::initializer_list<NamedAnyModule> modules);
};

}  // namespace torch::nn
