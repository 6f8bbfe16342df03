// Transformers' tokenizer classes. Most take only the vocabulary from a tokenizer.json, and build the stages
// themselves.
#pragma once

#include <array>
#include <map>
#include <string>
#include <string_view>

#include "wick/json.h"

namespace wick::data::tokenizing {

// In the order in which their tokens are numbered, if the vocabulary lacks them.
inline constexpr std::string_view kRoles[] = {"bos_token", "eos_token", "unk_token", "sep_token",
                                              "pad_token", "cls_token", "mask_token"};

// As a tokenizer.json has them.
struct Stages {
  Json normalizer;
  Json pre_tokenizer;
  Json type;     // of the model
  Json options;  // of the model
  Json post_processor;
  Json decoder;
  bool is_rebuilt = false;
};

Stages stages_of(const Json& root);

struct TokenizerClass {
  using Roles = std::map<std::string, std::string>;

  std::string_view name;
  std::string_view model_type;                             // "ByteLevel" stands for BPE on bytes
  std::array<std::string_view, std::size(kRoles)> tokens;  // for the roles that the settings leave open
  void (*rebuild)(const Json& config, const Roles& roles, Stages& stages);
};

// The class that AutoTokenizer picks from tokenizer_config.json and config.json. It is null if the stages of the file
// stand, as they also do under a class that was made for another kind of vocabulary.
const TokenizerClass* find_class(const Json& root, const Json& config, const Json& model_config);

}  // namespace wick::data::tokenizing
