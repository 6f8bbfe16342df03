// Finds the matches of a tokenizer's regular expression, as Hugging Face's engine, Oniguruma, would.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "wick/json.h"

namespace wick::data::tokenizing {

// Several threads may use one at once.
class Pattern {
 public:
  // Syntax whose meaning PCRE2 does not share is an error, which starts with `where`.
  Pattern(std::string_view expression, const std::string& where);
  // Takes the "pattern" of a step, which has a "Regex" or a "String".
  static Pattern read(const Json& pattern);

  // Calls `visit` with the start and the end of each match. The text must be valid UTF-8, which is not checked.
  void for_each_match(std::string_view text, const std::function<void(size_t, size_t)>& visit) const;

 private:
  struct Compiled;
  std::shared_ptr<const Compiled> compiled_;
};

}  // namespace wick::data::tokenizing
