// The vendors' libraries, which are opened on first use: linking them would add 110 ms and 210 MB to every start.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>

#include "kernels/cuda/check.h"
#include "wick/dtype.h"
#include "wick/error.h"

namespace wick::kernels::cuda {

class Library {
 public:
  // If the program has the symbol `marker`, it is linked to the library, and that copy is used. It stays open for good.
  Library(const std::string& file, const char* marker);

  // Whether it was opened, and had all that was looked for.
  bool is_whole() const { return whole_; }

 protected:
  void* find(const char* name);

 private:
  void* handle_;
  bool whole_;
};

// A handle of a library, which the given function destroys.
template <class Handle, class Status>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Status (*)(Handle)>;

// The alpha and beta of `result = alpha * product + beta * result`, which are doubles for float64 and else floats.
struct Factors {
  explicit Factors(DType dtype) {
    static constexpr float kFloats[] = {0, 1};
    static constexpr double kDoubles[] = {0, 1};
    zero = dtype == kFloat64 ? static_cast<const void*>(kDoubles) : kFloats;
    one = dtype == kFloat64 ? static_cast<const void*>(kDoubles + 1) : kFloats + 1;
  }

  const void* zero;
  const void* one;
};

// The status of a library's function, which is called again with the cache freed if it `has_failed`. A library takes
// memory for its handle and as it loads kernels, and does not always name that as the cause when there is none.
template <class Status, class... Parameters>
Status status_with_room(bool (*has_failed)(Status), Status (*function)(Parameters...),
                        std::type_identity_t<Parameters>... arguments) {
  const Status status = function(arguments...);
  if (!has_failed(status)) return status;
  free_cached_memory();
  return function(arguments...);
}

// What attempt() gives, or false if there is no room for the library. wick's own kernels need far less.
template <class Attempt>
bool unless_out_of_memory(const Attempt& attempt) {
  try {
    return attempt();
  } catch (const OutOfMemory&) {
    return false;
  }
}

// 0 if the library is missing.
int64_t cublas_version();
int64_t cudnn_version();

}  // namespace wick::kernels::cuda

// In a class that derives from Library: a member with the name and the type of one of the library's functions.
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is the name of a member
#define WICK_IMPORT(name) decltype(&::name) name = reinterpret_cast<decltype(&::name)>(find(#name))
