// What each function of the C API does at the border: checking pointers, reading sized structs, and catching errors.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "runtime/fail.h"
#include "wick/c.h"
#include "wick/tensor.h"

struct wick_tensor {
  wick::Tensor values;
};

namespace wick::c {

// The calling program is wrong, whatever the data.
class Misuse : public Error {
 public:
  using Error::Error;
};

template <class... Parts>
[[noreturn, gnu::cold]] void misuse(const Parts&... parts) {
  throw Misuse(concat(parts...));
}

// Keeps the text of the exception that is being handled, and gives its status.
wick_status report(const char* function);

// Runs the body of a function of the API.
template <class Body>
wick_status call(const Body& body, const char* function = __builtin_FUNCTION()) {
  try {
    body();
    return WICK_OK;
  } catch (...) {
    return report(function);
  }
}

// The pointer, which must not be null.
template <class T>
T* given(T* pointer, const char* name) {
  if (pointer == nullptr) misuse(name, " is null");
  return pointer;
}

// Where a new handle or text goes. It is null until the call has succeeded.
template <class T>
T*& result(T** place, const char* name) {
  return *given(place, name) = nullptr;
}

// Both structs start with their size. The caller's may be older, and so shorter, or newer.
void read_sized(void* own, size_t own_size, const void* theirs, const char* name);
void write_sized(const void* own, size_t own_size, void* theirs, const char* name);

// A copy of the caller's struct, with zeros for what it lacks. A null pointer lacks all.
template <class Struct>
Struct read_sized(const Struct* theirs, const char* name = "options") {
  Struct own{};
  if (theirs != nullptr) read_sized(&own, sizeof own, theirs, name);
  return own;
}

// Fills the caller's struct, with zeros for what this version lacks.
template <class Struct>
void write_sized(const Struct& own, Struct* theirs, const char* name) {
  write_sized(&own, sizeof own, given(theirs, name), name);
}

// An option, or its default if it is zero.
template <class T>
T or_default(T value, std::type_identity_t<T> fallback) {
  return value == T() ? fallback : value;
}

std::vector<std::string> read_texts(const char* const* texts, int64_t count, const char* name);
// A copy for wick_text_free().
char* new_text(const std::string& text);

inline Device read_device(const char* name) { return or_default(name, "cpu"); }
DType read_dtype(wick_dtype dtype, const char* name);
wick_dtype constant_of(DType dtype);

}  // namespace wick::c
