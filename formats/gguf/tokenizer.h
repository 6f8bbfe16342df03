// The tokenizer and the chat template of a GGUF file, which are its "tokenizer." keys, in both directions.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "formats/gguf/metadata.h"
#include "wick/data/tokenizer.h"

namespace wick::gguf {

// What a folder has beside its tokenizer.json.
struct TextSettings {
  // The bytes by name, as in Origin::files: tokenizer_config.json with the special tokens, and the chat templates.
  std::map<std::string, std::string> files{};
  std::optional<int64_t> bos{};
  std::vector<int64_t> end_of_text{};  // the file's eos comes first
};

// Needs no tokenizer that wick can run, and is empty if the file has no tokens. The ids are among the tokens.
TextSettings read_text_settings(const Metadata& metadata);

// Fails for a file without one, or with a kind that wick lacks. It keeps nothing of the metadata.
data::Tokenizer read_tokenizer(const Metadata& metadata);

// Adds the "tokenizer." keys, with the tokens padded to the `vocab_size` rows of the embedding. `settings` has
// Origin::files, of which it takes the chat templates, and the ids of the model's config, which may be none.
// Fails for a tokenizer that GGUF cannot express.
void write_tokenizer(Metadata& metadata, const data::Tokenizer& tokenizer, const TextSettings& settings,
                     int64_t vocab_size);

}  // namespace wick::gguf
