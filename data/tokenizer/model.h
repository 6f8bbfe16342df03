// The third stage of a tokenizer, which cuts a word into tokens of the vocabulary.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "data/tokenizer/piece.h"
#include "data/tokenizer/vocabulary.h"
#include "wick/json.h"

namespace wick::data::tokenizing {

// A token and its bytes in the word.
struct WordToken {
  int32_t id;
  uint32_t begin;
  uint32_t end;
};

// The result for one word, and memory that it leaves to the next.
struct ModelScratch {
  struct Symbol {
    WordToken token;
    int32_t previous;
    int32_t next;
  };
  struct Candidate {
    uint64_t order;  // the rank of a merge, then its position
    int32_t merged;
  };
  struct Path {
    double score = 0;
    int32_t id = kNoToken;  // of its last token
    uint32_t begin = 0;
  };

  std::vector<WordToken> tokens;
  std::string spelling;
  std::vector<Symbol> symbols;
  std::vector<Candidate> queue;
  std::vector<Path> paths;
};

using TokenPair = std::pair<int32_t, int32_t>;

class TokenModel {
 public:
  virtual ~TokenModel() = default;
  // Appends to scratch.tokens. `plain` has a say in all tokens but those of one character, for which there is no other.
  virtual void encode(const Piece& word, const PlainText& plain, ModelScratch& scratch) const = 0;
  // Those of BPE, in the order of their ranks.
  virtual std::vector<TokenPair> merges() const { return {}; }
  // By id, if BPE was given these in place of merges.
  virtual std::span<const float> scores() const { return {}; }
};

struct ModelSource {
  const Vocabulary& vocabulary;  // which must outlast the model
  Json file;                     // the "model" of a tokenizer.json, for its merges or scores
  Json options;                  // the same, or what a tokenizer class sets in their place
  bool takes_bytes = false;      // see PreTokenizer::gives_bytes()
  bool exact_scores = false;     // as Python reads them, rather than Rust
  // For BPE, one of these if the file has no merges.
  std::span<const std::string_view> merges{};
  std::span<const float> scores{};
};

// The "type" of a model, which the oldest files leave to be told from its fields.
Json model_type(const Json& model);
// Fails unless wick has that type.
void check_model_type(const Json& type);
std::unique_ptr<const TokenModel> read_model(const Json& type, const ModelSource& source);

// For the models themselves.
std::unique_ptr<const TokenModel> read_byte_pairs(const ModelSource& source);
std::unique_ptr<const TokenModel> read_unigram(const ModelSource& source);
int32_t read_unknown_token(const ModelSource& source);

// SentencePiece's tokens <0x00> to <0xFF>, which spell what no other token does.
class ByteFallback {
 public:
  explicit ByteFallback(const ModelSource& source);

  // Whether it is asked for, and has a token for each of the bytes.
  bool covers(std::string_view bytes) const {
    return std::ranges::none_of(bytes, [&](char byte) { return id(byte) == kNoToken; });
  }
  int32_t id(char byte) const { return ids_[static_cast<unsigned char>(byte)]; }

 private:
  std::array<int32_t, 256> ids_{};
};

}  // namespace wick::data::tokenizing
