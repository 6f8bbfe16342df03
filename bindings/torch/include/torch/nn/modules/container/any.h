// A module of any type whose forward() can still be called.
#pragma once

#include <memory>
#include <string>
#include <type_traits>
#include <typeinfo>
#include <utility>
#include <vector>

#include "torch/nn/module.h"

namespace torch::detail {

// A module that is given by value, in a holder or in a shared_ptr.
template <class T>
concept ModuleValue = std::is_base_of_v<wick::nn::Module, std::remove_cvref_t<T>>;

template <class Type>
std::shared_ptr<Type> share(std::shared_ptr<Type> module) {
  return module;
}
template <class Type>
std::shared_ptr<Type> share(const nn::ModuleHolder<Type>& module) {
  return module.ptr();
}
template <ModuleValue Type>
auto share(Type&& module) {
  return std::make_shared<std::remove_cvref_t<Type>>(std::forward<Type>(module));
}

template <class T>
concept Shareable = requires(T&& module) {
  share(std::forward<T>(module));
};

template <class Type>
std::shared_ptr<Type> checked_cast(const std::shared_ptr<wick::nn::Module>& module) {
  const wick::nn::Module& held = *module;
  auto result = std::dynamic_pointer_cast<Type>(module);
  if (!result) fail_on_type(typeid(Type), typeid(held));
  return result;
}

template <class... Args>
std::vector<nn::AnyValue> any_values(Args&&... args) {
  std::vector<nn::AnyValue> values;
  values.reserve(sizeof...(Args));
  (values.emplace_back(std::forward<Args>(args)), ...);
  return values;
}

// Calls a forward() of the type `Method` with erased arguments.
template <class Method>
struct Forward;
template <class Owner, class Result, class... Args>
struct Forward<Result (Owner::*)(Args...)> {
  static_assert(!std::is_void_v<Result>, "the forward() of an AnyModule must return a value");
  static constexpr size_t kArguments = sizeof...(Args);

  template <class Type>
  static nn::AnyValue call(wick::nn::Module& module, std::vector<nn::AnyValue>& args) {
    return [&]<size_t... I>(std::index_sequence<I...>) {
      return nn::AnyValue(dynamic_cast<Type&>(module).forward(args[I].template get<std::decay_t<Args>>()...));
    }
    (std::index_sequence_for<Args...>());
  }
};
template <class Owner, class Result, class... Args>
struct Forward<Result (Owner::*)(Args...) const> : Forward<Result (Owner::*)(Args...)> {};

}  // namespace torch::detail

namespace torch::nn {

/// The number and the types of the arguments are checked at each call. Copies share the module.
class AnyModule {
 public:
  AnyModule() = default;
  /// From a module with one forward(), which may be one of wick's, given by value, in a holder or in a shared_ptr.
  template <detail::Shareable Given>
  explicit AnyModule(Given&& module) {  // NOLINT(bugprone-forwarding-reference-overload): the concept rules out copies
    auto shared = detail::share(std::forward<Given>(module));
    using Type = typename decltype(shared)::element_type;
    using Forward = detail::Forward<decltype(&Type::forward)>;
    module_ = std::move(shared);
    call_ = &Forward::template call<Type>;
    arguments_ = Forward::kArguments;
  }
  template <class Type>
  AnyModule& operator=(std::shared_ptr<Type> module) {
    *this = AnyModule(std::move(module));
    return *this;
  }

  bool is_empty() const noexcept { return module_ == nullptr; }
  AnyModule clone(std::optional<Device> device = {}) const;

  template <class... Args>
  AnyValue any_forward(Args&&... args) {
    return call(detail::any_values(std::forward<Args>(args)...));
  }
  template <class Result = Tensor, class... Args>
  Result forward(Args&&... args) {
    return any_forward(std::forward<Args>(args)...).template get<Result>();
  }

  // The module itself. These throw if there is none, or if it is of another type. Name the type of one of wick's.
  std::shared_ptr<Module> ptr() const { return ptr<Module>(); }
  const std::type_info& type_info() const;
  template <class Type>
  std::shared_ptr<Type> ptr() const {
    return detail::checked_cast<Type>(held());
  }
  template <class Type>
  decltype(auto) get() const {
    if constexpr (detail::Holder<Type>) {
      return Type(ptr<typename Type::ContainedType>());
    } else {
      return *ptr<Type>();
    }
  }

 private:
  friend class SequentialImpl;
  const std::shared_ptr<wick::nn::Module>& held() const;
  AnyValue call(std::vector<AnyValue> args) const;

  std::shared_ptr<wick::nn::Module> module_;
  wick::nn::Slot<wick::nn::Layer> slot_;  // for one of wick's layers in a Sequential, which may be replaced
  AnyValue (*call_)(wick::nn::Module&, std::vector<AnyValue>&) = nullptr;
  size_t arguments_ = 0;
};

/// One entry of `Sequential({{"name", module}, ...})`.
class NamedAnyModule {
 public:
  template <class Given>
  NamedAnyModule(std::string name, Given&& module) : name_(std::move(name)), module_(std::forward<Given>(module)) {}

  const std::string& name() const noexcept { return name_; }
  AnyModule& module() noexcept { return module_; }
  const AnyModule& module() const noexcept { return module_; }

 private:
  std::string name_;
  AnyModule module_;
};

}  // namespace torch::nn
