// The macro that declares the fields of fluent options.
#pragma once

#include <utility>

/// A field with a setter that chains and two getters: `TORCH_ARG(double, eps) = 1e-5;`. What follows it is private.
// NOLINTBEGIN(bugprone-macro-parentheses): a type cannot stand in parentheses
#define TORCH_ARG(Type, name)                                 \
 public:                                                      \
  auto name(Type new_##name)->decltype(*this) {               \
    this->name##_ = static_cast<Type&&>(new_##name);          \
    return *this;                                             \
  }                                                           \
  const Type& name() const noexcept { return this->name##_; } \
  Type& name() noexcept { return this->name##_; }             \
                                                              \
 private:                                                     \
  Type name##_
// NOLINTEND(bugprone-macro-parentheses)
