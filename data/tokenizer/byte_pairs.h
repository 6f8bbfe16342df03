// Byte-pair encoding: a vocabulary, and the merges that build its tokens from bytes.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "wick/json.h"

namespace wick::data {

inline constexpr int32_t kNoToken = -1;
inline constexpr int32_t kMostTokens = 1 << 22;

// A tokenizer.json spells each byte as one visible character, such as "Ġ" for a space. This appends the bytes that a
// token stands for. One that has any other character, as added tokens may, stands for itself.
void append_token_bytes(std::string& bytes, std::string_view spelling);

class BytePairs {
 public:
  // Memory that one word leaves to the next.
  struct Scratch {
    struct Symbol {
      int32_t id;
      int32_t previous;
      int32_t next;
    };
    struct Candidate {
      uint64_t order;  // the rank, then the position
      int32_t merged;
    };
    std::vector<Symbol> symbols;
    std::vector<Candidate> queue;
    std::string spelling;
  };

  // Takes the "model" of a tokenizer.json.
  explicit BytePairs(const Json& model);

  // The largest id plus one, and the number of tokens. They differ if ids are left out.
  int32_t size() const { return static_cast<int32_t>(spans_.size()); }
  int32_t count() const { return count_; }
  // kNoToken if there is none.
  int32_t find(std::string_view spelling) const { return id_table_[id_slot(spelling)]; }
  // Empty if there is none.
  std::string_view spelling(int64_t id) const;

  void encode(std::string_view word, Scratch& scratch, std::vector<int64_t>& ids) const;

 private:
  struct Span {
    uint32_t start = 0;
    uint32_t size = 0;
  };
  struct Merge {
    int32_t left = kNoToken;
    int32_t right = kNoToken;
    int32_t merged = kNoToken;
    uint32_t rank = 0;
  };

  void read_vocabulary(const Json& vocabulary);
  void read_merges(const Json& merges);
  // Where a key is in its table, or else the free place where it belongs.
  size_t id_slot(std::string_view spelling) const;
  size_t merge_slot(int32_t left, int32_t right) const;
  void merge_symbols(Scratch& scratch) const;

  std::string spellings_;
  std::vector<Span> spans_;  // by id
  // Hash tables with linear probing. Their sizes are powers of two.
  std::vector<int32_t> id_table_;
  std::vector<Merge> merge_table_;
  std::array<int32_t, 256> byte_ids_{};
  int32_t count_ = 0;
  int32_t unknown_ = kNoToken;
  bool fuse_unknown_ = false;
  bool ignore_merges_ = false;  // a word that is a token is taken whole
};

}  // namespace wick::data
