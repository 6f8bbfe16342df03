// The tokens of a model, by id and by spelling, in three flat arrays.
#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "wick/json.h"

namespace wick::data::tokenizing {

inline constexpr int32_t kNoToken = -1;
inline constexpr int32_t kMostTokens = 1 << 22;
// In bytes, wherever the work at each character of a text grows with the longest token.
inline constexpr size_t kLongestToken = 1024;

// For a hash table with linear probing.
inline size_t table_size(size_t entries) { return std::bit_ceil(entries + entries / 2 + 1); }

class Vocabulary {
 public:
  // Takes the "vocab" of a model: an object of ids, or Unigram's array of tokens with their scores.
  explicit Vocabulary(const Json& vocab);
  // Takes a vocab.txt, which has one token a line.
  Vocabulary(std::string_view lines, const std::string& where);
  // Takes the tokens by id, of which the empty ones are none.
  Vocabulary(std::span<const std::string_view> tokens, const std::string& where);

  // The largest id plus one, and the id that Hugging Face gives to the first added token that is not among them.
  int32_t size() const { return static_cast<int32_t>(spans_.size()); }
  int32_t count() const { return count_; }
  // The bytes of the longest token.
  size_t longest() const { return longest_; }
  // kNoToken if there is none. Of two with one spelling, it is the later.
  int32_t find(std::string_view spelling) const { return id_in(table_[slot(spelling, hash(spelling))]); }
  // The same for up to kBatch at once, whose cache misses then overlap.
  static constexpr size_t kBatch = 192;
  void find(std::span<const std::string_view> spellings, std::span<int32_t> ids) const;
  // Empty if there is none.
  std::string_view spelling(int64_t id) const {
    return id < size() ? std::string_view(spellings_.data() + spans_[id].start, spans_[id].size) : "";
  }

 private:
  struct Span {
    uint32_t start = 0;
    uint32_t size = 0;
  };

  // An entry of the table has an id, and above it a tag of its hash, which spares most looks at another's spelling.
  static size_t hash(std::string_view spelling) { return std::hash<std::string_view>()(spelling); }
  static int32_t tag(size_t hash) { return static_cast<int32_t>(hash & (INT32_MAX - (kMostTokens - 1))); }
  static int32_t id_in(int32_t entry) { return entry == kNoToken ? kNoToken : entry & (kMostTokens - 1); }

  void reserve(size_t tokens, const std::string& where);
  void add(std::string_view spelling, int32_t id);
  // Where a token is in the table, or else the free place where it belongs.
  size_t slot(std::string_view spelling, size_t hash) const;
  // The first place from `slot` on that is free or has the tag of `hash`.
  size_t probe(size_t slot, size_t hash) const;

  std::string spellings_;
  std::vector<Span> spans_;  // by id
  std::vector<int32_t> table_;
  int32_t count_ = 0;
  size_t longest_ = 0;
};

}  // namespace wick::data::tokenizing
