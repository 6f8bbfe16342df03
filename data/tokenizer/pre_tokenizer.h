// Cuts text into the words that BPE never merges across.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "data/tokenizer/pattern.h"
#include "wick/json.h"

namespace wick::data {

class PreTokenizer {
 public:
  using Visit = std::function<void(std::string_view)>;

  // Takes the "pre_tokenizer" steps of a tokenizer.json, of which the last must be ByteLevel.
  // `add_prefix_space` takes the place of that step's own.
  PreTokenizer(const std::vector<Json>& steps, const std::string& where, std::optional<bool> add_prefix_space);

  // Calls `visit` with each word of valid UTF-8, in order. No word is empty.
  void for_each_word(std::string_view text, const Visit& visit) const { run(0, text, visit); }

 private:
  // What becomes of a match.
  enum class Behavior : uint8_t { kIsolated, kRemoved, kContiguous, kMergedWithPrevious, kMergedWithNext };

  struct Step {
    std::optional<Pattern> pattern;
    Behavior behavior = Behavior::kIsolated;
    bool invert = false;  // what lies between the matches counts as the matches
    bool add_prefix_space = false;
  };

  static Step read_step(const Json& json);
  void run(size_t index, std::string_view text, const Visit& visit) const;

  std::vector<Step> steps_;
};

}  // namespace wick::data
