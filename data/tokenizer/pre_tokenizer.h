// The second stage of a tokenizer, which cuts text into the words that no token reaches across.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "data/tokenizer/piece.h"
#include "wick/json.h"

namespace wick::data::tokenizing {

class PreTokenizer {
 public:
  using Visit = std::function<void(const Piece&)>;
  // Takes the start and the end of a match.
  using Found = std::function<void(size_t, size_t)>;

  // What becomes of a match.
  enum class Behavior : uint8_t { kIsolated, kRemoved, kContiguous, kMergedWithPrevious, kMergedWithNext };

  // It rewrites a piece, or cuts it at matches, or does one and then the other.
  struct Step {
    std::function<Rewrite(const Piece&)> rewrite{};
    std::function<void(std::string_view, const Found&)> find{};
    Behavior behavior = Behavior::kIsolated;
    bool invert = false;  // what lies between the matches counts as the matches
  };

  // Takes the "pre_tokenizer" of a tokenizer.json. If `model_takes_bytes`, a ByteLevel step at the end leaves the
  // spelling of bytes to the model, which is quicker.
  PreTokenizer(const Json& stage, bool model_takes_bytes);

  // Whether it did so.
  bool gives_bytes() const { return gives_bytes_; }
  // Whether the start of the text is treated in a way of its own.
  bool marks_the_start() const { return marks_the_start_; }
  // Calls `visit` with each word, in order. No word is empty.
  void for_each_word(const Piece& piece, const Visit& visit) const { run(0, piece, visit); }

 private:
  void run(size_t index, const Piece& piece, const Visit& visit) const;
  void split(size_t index, const Piece& piece, const Visit& visit) const;

  std::vector<Step> steps_;
  bool gives_bytes_ = false;
  bool marks_the_start_ = false;
};

}  // namespace wick::data::tokenizing
