// What the reader and the writer of a tokenizer share: the keys, the types of token, and llama.cpp's pre-tokenizers.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "wick/json.h"

namespace wick::gguf {

inline std::string tokenizer_key(std::string_view name) { return std::string("tokenizer.ggml.").append(name); }
// Of the default template. That of another has a dot and its name after this.
inline constexpr std::string_view kChatTemplateKey = "tokenizer.chat_template";

enum class TokenType : uint8_t { kUndefined, kNormal, kUnknown, kControl, kUserDefined, kUnused, kByte };

// The special tokens by Transformers' names, and the keys of their ids as files spell them.
struct Role {
  std::string_view name;
  std::string_view key;
};
inline constexpr Role kRoles[] = {{"bos_token", "bos_token_id"},     {"eos_token", "eos_token_id"},
                                  {"unk_token", "unknown_token_id"}, {"sep_token", "seperator_token_id"},
                                  {"pad_token", "padding_token_id"}, {"mask_token", "mask_token_id"}};

// A value of "tokenizer.ggml.pre", which says how byte-level BPE cuts a text into words.
struct PreTokenizerKind {
  std::vector<std::string_view> names;  // the first is written
  std::vector<std::string> patterns;    // each cuts the pieces that the one before it leaves
  bool ignores_merges = false;          // a word that is a token is taken whole
  bool adds_bos = false;                // unless the file says otherwise
};
std::vector<PreTokenizerKind> pre_tokenizer_kinds();

// GPT-2's words, which a ByteLevel step implies.
inline constexpr const char* kGpt2Words =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

// A pattern of a tokenizer.json as the kinds spell it.
std::string as_in_llama_cpp(std::string_view pattern);

// The step after ByteLevel that cuts a word where the tokens lack a byte, or null if they lack none. Without it the
// neighbours of that byte would merge, which in llama.cpp they do not.
Json gap_step(std::span<const std::string_view> tokens);

}  // namespace wick::gguf
