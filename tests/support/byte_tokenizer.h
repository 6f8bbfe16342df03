// A tokenizer for tests that need no download: each byte is its own id.
#pragma once

#include <cstdio>
#include <string>

namespace wick::test {

// The fields of a "vocab" that gives the 256 bytes their values as ids, spelled as byte-level tokenizers spell them.
inline std::string byte_vocabulary_json() {
  std::string fields;
  for (int byte = 0, spare = 256; byte < 256; ++byte) {
    const bool is_visible = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    char field[32];
    std::snprintf(field, sizeof field, R"(%s"\u%04x": %d)", byte == 0 ? "" : ", ", is_visible ? byte : spare++, byte);
    fields += field;
  }
  return fields;
}

// A tokenizer.json with the bytes as ids 0 to 255, no merges, and the special token "<|endoftext|>" as id 256.
inline std::string byte_tokenizer_json() {
  return R"({"version": "1.0",
  "added_tokens": [{"id": 256, "content": "<|endoftext|>", "special": true, "normalized": false,
                    "single_word": false, "lstrip": false, "rstrip": false}],
  "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true},
  "decoder": {"type": "ByteLevel", "add_prefix_space": false, "trim_offsets": true},
  "model": {"type": "BPE", "merges": [], "vocab": {)" +
         byte_vocabulary_json() + "}}}\n";
}

}  // namespace wick::test
