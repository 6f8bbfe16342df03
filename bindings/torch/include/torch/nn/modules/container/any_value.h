// A value of any type, on its way into or out of a forward() whose signature has been erased.
#pragma once

#include <any>
#include <typeinfo>
#include <utility>

namespace torch::detail {
[[noreturn]] void fail_on_type(const std::type_info& wanted, const std::type_info& held);
}  // namespace torch::detail

namespace torch::nn {

/// Like std::any, but a wrong type throws c10::Error.
class AnyValue {
 public:
  template <class T>
  explicit AnyValue(T value) : value_(std::move(value)) {}

  const std::type_info& type_info() const noexcept { return value_.type(); }
  /// Null unless the value is of exactly this type.
  template <class T>
  T* try_get() {
    return std::any_cast<T>(&value_);
  }
  /// Throws unless it is.
  template <class T>
  T get() {
    if (try_get<T>() == nullptr) detail::fail_on_type(typeid(T), type_info());
    return *try_get<T>();
  }

 private:
  std::any value_;
};

}  // namespace torch::nn
