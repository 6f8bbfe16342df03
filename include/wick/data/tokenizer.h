// Turns text into a language model's ids and back. docs/data.md lists the tokenizers that it reads.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace wick::data {

/// Byte-level BPE with the ids of Hugging Face's `tokenizers`. It never changes, so copies share their tables and
/// several threads may use one at once.
class Tokenizer {
 public:
  /// Reads a tokenizer.json, and the tokenizer_config.json, special_tokens_map.json and added_tokens.json beside it, as
  /// AutoTokenizer does. A setting that would change the ids and is not implemented is an error that names it.
  static Tokenizer load(const std::string& path);
  /// Writes the files that were loaded again, each atomically. The others go beside a `path` named tokenizer.json.
  void save(const std::string& path) const;

  /// The ids of `text`, which must be UTF-8. `add_special_tokens` adds what the file's template puts around a text,
  /// such as BOS. Special tokens that are spelled out in the text get their ids either way.
  std::vector<int64_t> encode(std::string_view text, bool add_special_tokens = true) const;
  /// Calls `take` with each of those ids in turn, for a text too long to hold them all.
  void for_each_id(std::string_view text, bool add_special_tokens, const std::function<void(int64_t)>& take) const;
  /// Always valid UTF-8: bytes that form no character become U+FFFD. An id that has no token gives nothing, since
  /// models pad their vocabulary. A negative id is an error.
  std::string decode(const std::vector<int64_t>& ids, bool skip_special_tokens = false) const;

  /// The largest id plus one.
  int64_t size() const;
  /// The id of a token as the file spells it, such as "<|endoftext|>" or "Ġthe".
  std::optional<int64_t> find(std::string_view token) const;

 private:
  friend class TextStream;
  struct State;
  explicit Tokenizer(std::shared_ptr<const State> state);
  std::shared_ptr<const State> state_;
};

/// Decodes ids one by one, and never splits a character. The pieces add up to what Tokenizer::decode gives.
class TextStream {
 public:
  /// `skip_special_tokens` is as in Tokenizer::decode().
  explicit TextStream(Tokenizer tokenizer, bool skip_special_tokens = false);

  /// The text that is now complete, which may be none.
  std::string add(int64_t id);
  /// U+FFFD if a character was left unfinished, and otherwise nothing. The stream can then start again.
  std::string finish();

 private:
  Tokenizer tokenizer_;
  bool skip_special_tokens_;
  std::string unfinished_;
};

}  // namespace wick::data
