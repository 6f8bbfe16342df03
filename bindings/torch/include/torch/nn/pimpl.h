// The shared handle through which modules are used, and the macro that declares one.
#pragma once

#include <cstddef>
#include <iosfwd>
#include <memory>
#include <type_traits>
#include <utility>

#include "torch/serialize/archive.h"

namespace torch::detail {

struct ModuleHolderBase {};

template <class T>
concept Holder = std::is_base_of_v<ModuleHolderBase, std::remove_cvref_t<T>>;

// The cheap test comes first, as every holder's copy constructor asks.
template <class Arg, class Contained>
concept HandleOf = std::is_same_v<typename std::remove_cvref_t<Arg>::ContainedType, Contained> ||
    std::is_convertible_v<Arg, std::shared_ptr<Contained>>;

// Whether the arguments are those of a holder's own constructors, rather than of its module's.
template <class Contained, class... Args>
inline constexpr bool kIsHandle = false;
template <class Contained, class Arg>
inline constexpr bool kIsHandle<Contained, Arg> = HandleOf<Arg, Contained>;

[[noreturn]] void fail_on_empty_holder();

}  // namespace torch::detail

namespace torch::nn {

/// A shared pointer to a module that makes the module from its constructor's arguments, and calls it with `()`.
template <class Contained>
class ModuleHolder : public detail::ModuleHolderBase {
 protected:
  std::shared_ptr<Contained> impl_;

 public:
  using ContainedType = Contained;

  ModuleHolder() {
    static_assert(std::is_default_constructible_v<Contained>,
                  "this module needs arguments: give them, or nullptr for a holder that is filled later");
    impl_ = std::make_shared<Contained>();
  }
  ModuleHolder(std::nullptr_t) {}
  ModuleHolder(std::shared_ptr<Contained> module) : impl_(std::move(module)) {}
  template <class First, class... Rest>
  requires(!detail::kIsHandle<Contained, First, Rest...>) explicit ModuleHolder(First&& first, Rest&&... rest)
      : impl_(std::make_shared<Contained>(std::forward<First>(first), std::forward<Rest>(rest)...)) {}

  bool is_empty() const noexcept { return impl_ == nullptr; }
  explicit operator bool() const noexcept { return !is_empty(); }

  // These throw if the holder is empty.
  const std::shared_ptr<Contained>& ptr() const {
    if (is_empty()) detail::fail_on_empty_holder();
    return impl_;
  }
  Contained* get() { return ptr().get(); }
  const Contained* get() const { return ptr().get(); }
  Contained* operator->() { return get(); }
  const Contained* operator->() const { return get(); }
  Contained& operator*() { return *get(); }
  const Contained& operator*() const { return *get(); }

  /// Calls the module's forward().
  template <class... Args>
  decltype(auto) operator()(Args&&... args) {
    return get()->forward(std::forward<Args>(args)...);
  }
  template <class Key>
  decltype(auto) operator[](Key&& key) {
    return (*get())[std::forward<Key>(key)];
  }
};

/// The stream and archive operators of the module that a holder points to.
template <class Contained>
std::ostream& operator<<(std::ostream& stream, const ModuleHolder<Contained>& module) {
  return stream << *module;
}
template <class Contained>
serialize::OutputArchive& operator<<(serialize::OutputArchive& archive, const ModuleHolder<Contained>& module) {
  return archive << module.ptr();
}
template <class Contained>
serialize::InputArchive& operator>>(serialize::InputArchive& archive, ModuleHolder<Contained>& module) {
  return archive >> module.ptr();
}

}  // namespace torch::nn

/// Declares `Name` as the holder of `ImplType`.
// NOLINTBEGIN(bugprone-macro-parentheses): a type cannot stand in parentheses
#define TORCH_MODULE_IMPL(Name, ImplType)                    \
  class Name : public ::torch::nn::ModuleHolder<ImplType> {  \
   public:                                                   \
    using ::torch::nn::ModuleHolder<ImplType>::ModuleHolder; \
    using Impl [[maybe_unused]] = ImplType;                  \
  }
// NOLINTEND(bugprone-macro-parentheses)

/// Declares `Name` as the holder of `NameImpl`.
#define TORCH_MODULE(Name) TORCH_MODULE_IMPL(Name, Name##Impl)
