// The strings of a Jinja template, whose characters know where they came from, and the budget that they draw on.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/fail.h"
#include "wick/data/chat_template.h"

namespace wick::data::jinja {

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void refuse(const Parts&... parts) {
  throw InvalidChat(concat(parts...));
}

// Each thread has a budget of steps and memory, which these throw beyond. A step is a node that is run, or about as
// much other work. Memory that is taken costs steps too.
void start_budget();
void spend(size_t steps);
void hold(size_t bytes);
void release(size_t bytes) noexcept;

// All that a template can make more of is allocated with this, so no filter needs a size check of its own.
template <class T>
struct Metered {
  using value_type = T;

  Metered() = default;
  template <class Other>
  Metered(const Metered<Other>& /*other*/) {}
  bool operator==(const Metered&) const = default;

  T* allocate(size_t count) {
    hold(count * sizeof(T));
    return std::allocator<T>().allocate(count);
  }
  void deallocate(T* items, size_t count) noexcept {
    release(count * sizeof(T));
    std::allocator<T>().deallocate(items, count);
  }
};

template <class T>
using Vector = std::vector<T, Metered<T>>;

// Who wrote a character: the template, or else the caller, who numbers the parts of its input as it likes.
using Origin = uint16_t;
inline constexpr Origin kFromTemplate = 0;
inline constexpr Origin kLastOrigin = 1023;

// A code point with its origin, and whether it passed through {% generation %}. Only the code point is compared.
class Char {
 public:
  Char() = default;
  explicit Char(int code, Origin origin = kFromTemplate)
      : bits_(static_cast<uint32_t>(code) | uint32_t{origin} << 22) {}

  int code() const { return static_cast<int>(bits_ & kCode); }
  Origin origin() const { return static_cast<Origin>(bits_ >> 22); }
  bool is_generated() const { return (bits_ & kGenerated) != 0; }
  void set_generated() { bits_ |= kGenerated; }

  bool operator==(Char other) const { return code() == other.code(); }
  bool operator==(char other) const { return code() == other; }
  auto operator<=>(Char other) const { return code() <=> other.code(); }

 private:
  static constexpr uint32_t kGenerated = 1U << 21;
  static constexpr uint32_t kCode = kGenerated - 1;
  uint32_t bits_ = 0;
};

using Text = Vector<Char>;
using TextView = std::span<const Char>;

inline constexpr size_t kNowhere = SIZE_MAX;

// Bytes that are not UTF-8 are an error.
void append(Text& text, std::string_view utf8, Origin origin = kFromTemplate);
void append(Text& text, TextView more);
Text text_of(std::string_view utf8, Origin origin = kFromTemplate);
Text text_of(TextView view);
std::string utf8_of(TextView text);

bool starts_with(TextView text, TextView start);
// The first place from `from` on, or the last place of all, where `part` stands; or kNowhere.
size_t find(TextView text, TextView part, size_t from = 0);
size_t find_last(TextView text, TextView part);

// These do what Python's str does.
bool is_space(Char c);
bool is_printable(Char c);
bool is_letter(Char c);
bool is_digit(Char c);
bool is_upper(Char c);
bool is_lower(Char c);
Text upper(TextView text);
Text lower(TextView text);
// Without the `characters`, or white space if they are null.
TextView strip_left(TextView text, const Text* characters = nullptr);
TextView strip_right(TextView text, const Text* characters = nullptr);
Text replace(TextView text, TextView old, TextView with, int64_t most);
Vector<TextView> split_lines(TextView text, bool keep_ends);

}  // namespace wick::data::jinja
