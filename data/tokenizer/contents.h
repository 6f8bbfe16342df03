// A tokenizer as lists of tokens and merges, for the formats that hold no tokenizer.json.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/tokenizer/model.h"
#include "data/tokenizer/tokenizer_settings.h"
#include "wick/data/tokenizer.h"
#include "wick/json.h"

namespace wick::data {

// What a BPE tokenizer is made from. It keeps none of the views.
struct TokenizerLists {
  Json stages;                                  // a tokenizer.json with no added tokens, vocab or merges
  std::span<const std::string_view> tokens{};   // by id, and empty for an id that has none
  std::span<const std::string_view> merges{};   // as "a b"
  std::span<const float> scores{};              // or else SentencePiece's, by id
  std::vector<tokenizing::TokenEntry> added{};  // which are among the tokens
  std::map<std::string, std::string> roles{};
  std::map<std::string, std::string> files{};  // for save()
};

// What any tokenizer holds, with the stages as its class has rebuilt them. The views last as long as it does.
struct TokenizerContents {
  static TokenizerContents of(const Tokenizer& tokenizer);
  static Tokenizer make(TokenizerLists lists);

  // The text of a tokenizer.json, if the tokenizer was made from lists.
  std::string json() const;

  Json stages;  // with at least the normalizer, the pre-tokenizer, and the model's type and flags
  std::vector<std::string_view> tokens{};
  std::vector<tokenizing::TokenPair> merges{};
  std::span<const float> scores{};
  std::map<int32_t, tokenizing::TokenEntry> added{};
  std::vector<int64_t> before{};  // the ids that go around a text
  std::vector<int64_t> after{};
  bool splits_special_tokens = false;
};

}  // namespace wick::data
