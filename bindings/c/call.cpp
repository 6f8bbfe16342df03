// Turns exceptions into statuses, and carries structs and texts across the border.
#include "bindings/c/call.h"

#include <cxxabi.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <new>

#include "runtime/utf8.h"

namespace wick::c {
namespace {

// No struct will come near it, so a larger size is one that was never set.
constexpr size_t kLargestStruct = 4096;

// It is not on the heap, which may be what has run out.
thread_local char last_error[2048];

wick_status keep(wick_status status, const char* function, const char* message) {
  const int length = std::snprintf(last_error, sizeof last_error, "%s: %s", function, message);
  if (length >= std::ssize(last_error)) {
    size_t end = sizeof last_error - sizeof "...";
    while (is_continuation(last_error[end])) --end;  // to the start of a character
    std::memcpy(last_error + end, "...", sizeof "...");
  }
  return status;
}

size_t size_of(const void* theirs, const char* name) {
  size_t size = 0;
  std::memcpy(&size, theirs, sizeof size);
  if (size == 0 || size % sizeof size != 0 || size > kLargestStruct)
    misuse(name, "->size must be the sizeof its struct, not ", size);
  return size;
}

}  // namespace

wick_status report(const char* function) {
  try {
    throw;
#ifdef __GLIBCXX__
  } catch (const abi::__forced_unwind&) {  // the thread is being cancelled, and swallowing that would abort
    throw;
#endif
  } catch (const Misuse& error) {
    return keep(WICK_MISUSE, function, error.what());
  } catch (const OutOfMemory& error) {
    return keep(WICK_OUT_OF_MEMORY, function, error.what());
  } catch (const std::bad_alloc&) {
    return keep(WICK_OUT_OF_MEMORY, function, "the C++ heap is out of memory");
  } catch (const std::exception& error) {
    return keep(WICK_FAILED, function, error.what());
  } catch (...) {
    return keep(WICK_FAILED, function, "a callback threw an exception");
  }
}

void read_sized(void* own, size_t own_size, const void* theirs, const char* name) {
  const size_t size = size_of(theirs, name);
  const size_t shared = std::min(size, own_size);
  const auto* bytes = static_cast<const char*>(theirs);
  if (std::any_of(bytes + shared, bytes + size, [](char byte) { return byte != 0; }))
    misuse(name, " sets a field that wick ", wick_version(), " does not know");
  std::memcpy(own, theirs, shared);
}

void write_sized(const void* own, size_t own_size, void* theirs, const char* name) {
  const size_t size = size_of(theirs, name);
  std::memset(theirs, 0, size);
  std::memcpy(theirs, own, std::min(size, own_size));
  std::memcpy(theirs, &size, sizeof size);
}

std::vector<std::string> read_texts(const char* const* texts, int64_t count, const char* name) {
  if (count < 0) misuse("the count of ", name, " is negative: ", count);
  std::vector<std::string> copies;
  for (int64_t i = 0; i < count; ++i) {
    if (given(texts, name)[i] == nullptr) misuse(name, "[", i, "] is null");
    copies.emplace_back(texts[i]);
  }
  return copies;
}

char* new_text(const std::string& text) {
  char* copy = new char[text.size() + 1];
  std::memcpy(copy, text.c_str(), text.size() + 1);
  return copy;
}

}  // namespace wick::c

const char* wick_last_error() { return wick::c::last_error; }

void wick_text_free(char* text) { delete[] text; }
