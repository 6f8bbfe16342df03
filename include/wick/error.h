// The exceptions that wick throws. The library never aborts, exits or prints.
#pragma once

#include <stdexcept>
#include <string>

namespace wick {

/// The base of every error. Its text names the operation and the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;

  /// msg() and what_without_backtrace() are what(), by the names that LibTorch's errors have for it.
  std::string msg() const { return what(); }
  const char* what_without_backtrace() const noexcept { return what(); }
};

/// The system or the memory limit refused an allocation. Existing tensors stay usable.
class OutOfMemory : public Error {
 public:
  using Error::Error;
};

}  // namespace wick
