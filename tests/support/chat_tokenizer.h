// A tokenizer of bytes with the kinds of added tokens that chat models have.
#pragma once

#include "runtime/fail.h"
#include "tests/support/byte_tokenizer.h"
#include "tests/support/temp_dir.h"
#include "wick/data/tokenizer.h"

namespace wick::test {

// They have the ids from 256 on.
inline constexpr const char* kSpecialChatTokens[] = {"<|endoftext|>", "<|user|>", "<|assistant|>", "<|end|>", "[CALL]"};
inline constexpr const char* kOtherChatTokens[] = {"<think>", "</think>", "<b>", "<|pad|>"};

inline data::Tokenizer chat_tokenizer() {
  std::string added;
  int id = 256;
  const auto add = [&](const char* token, const char* special) {
    added += concat(added.empty() ? "" : ", ", R"({"id": )", id++, R"(, "content": ")", token, R"(", "special": )",
                    special, R"(, "normalized": false})");
  };
  for (const char* token : kSpecialChatTokens) add(token, "true");
  for (const char* token : kOtherChatTokens) add(token, "false");
  const std::string bytes = byte_tokenizer_json();
  const std::string file = concat(R"({"added_tokens": [)", added, "], ", bytes.substr(bytes.find("\"pre_tokenizer\"")));
  return data::Tokenizer::load(TempDir().write("tokenizer.json", file));
}

}  // namespace wick::test
