// Turns text into a model's ids and back. docs/tokenizers.md lists the tokenizers that it reads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace wick::data {

/// The bytes of a text from `begin` up to `end`.
struct ByteRange {
  size_t begin = 0;  ///< the first
  size_t end = 0;    ///< the one after the last

  /// Whether both ends are equal.
  bool operator==(const ByteRange&) const = default;
};

/// How Tokenizer::tokenize() and tokenize_pair() work. The truncation and padding of a tokenizer.json never apply.
struct TokenizeOptions {
  bool add_special_tokens = true;  ///< what the template puts around the texts, such as [CLS] and [SEP]
  /// The most tokens, those of the template included. More are cut as by Transformers' "longest_first".
  std::optional<int64_t> max_length{};
  bool with_offsets = true;  ///< false is quicker, and leaves Encoding::offsets empty
};

/// The tokens of a text or of a pair of texts. Each vector has one entry for each token.
struct Encoding {
  std::vector<int64_t> ids;        ///< what the model takes
  std::vector<int64_t> type_ids;   ///< BERT's token_type_ids
  std::vector<ByteRange> offsets;  ///< in the token's own text, as it was given; {0, 0} for a token of the template
  std::vector<int64_t> words;      ///< the number of the token's word in its own text; -1 for a token of the template
  std::vector<int64_t> sequences;  ///< 0 for the first text, 1 for the second, and -1 for a token of the template
  std::vector<bool> special;       ///< true for a token of the template, as in Transformers' special_tokens_mask
  int64_t truncated = 0;           ///< the number of tokens that max_length cut off
};

/// BPE, WordPiece or Unigram, with the ids of Transformers' AutoTokenizer. It never changes, so copies share their
/// tables and several threads may use one at once.
class Tokenizer {
 public:
  /// `path` is a tokenizer.json, BERT's vocab.txt, or a folder with either. It also reads the tokenizer_config.json,
  /// special_tokens_map.json and added_tokens.json beside it, and the model's config.json, as AutoTokenizer does. A
  /// stage or a setting that would change the ids and is not implemented is an error that names it.
  static Tokenizer load(const std::string& path);
  /// Writes the files that were loaded again, each atomically, into the folder `path` or beside a `path` named
  /// tokenizer.json. A vocab.txt keeps its name. Under any other name it writes the tokenizer.json alone. The tokenizer
  /// of a GGUF file is written as Transformers reads it.
  void save(const std::string& path) const;

  /// The ids of `text`, which must be UTF-8. `add_special_tokens` adds what the file's template puts around a text,
  /// such as BOS. Special tokens that are spelled out in the text get their ids either way.
  std::vector<int64_t> encode(std::string_view text, bool add_special_tokens = true) const;
  /// Calls `take` with each of those ids in turn, for a text too long to hold them all.
  void for_each_id(std::string_view text, bool add_special_tokens, const std::function<void(int64_t)>& take) const;
  /// As encode(), for a prompt in which the ranges `plain` are what a user typed. No special token, and no added token
  /// that looks like markup, such as <tool_call>, is taken from them even in part. All else is tokenized as the whole
  /// text would be. The ranges may come in any order, and may be empty or overlap.
  std::vector<int64_t> encode_prompt(std::string_view text, const std::vector<ByteRange>& plain,
                                     bool add_special_tokens = false) const;
  /// The ids with all that is known about them, for one text or for two that a model takes together.
  /// @{
  Encoding tokenize(std::string_view text, const TokenizeOptions& options = {}) const;
  Encoding tokenize_pair(std::string_view first, std::string_view second, const TokenizeOptions& options = {}) const;
  /// @}

  /// Always valid UTF-8: bytes that form no character become U+FFFD. An id that has no token gives nothing, since
  /// models pad their vocabulary. A negative id is an error.
  std::string decode(const std::vector<int64_t>& ids, bool skip_special_tokens = false) const;

  /// The largest id plus one.
  int64_t size() const;
  /// The id of a token as the file spells it, such as "<|endoftext|>" or "Ġthe".
  std::optional<int64_t> find(std::string_view token) const;
  /// That spelling. It is empty for an id that has no token.
  std::string_view spelling(int64_t id) const;
  /// Whether decode() can skip it as a special token.
  bool is_special(int64_t id) const;
  /// The special tokens that the settings name, such as "</s>" for "eos_token". A role that is not filled is left out.
  const std::map<std::string, std::string>& special_tokens() const;
  /// The model_max_length of tokenizer_config.json, unless it is missing or stands for no limit. Nothing is cut to it
  /// unasked.
  std::optional<int64_t> max_length() const;

 private:
  friend class TextStream;
  friend struct TokenizerContents;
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
  /// The text that was held back, in which an unfinished character is U+FFFD. The stream can then start again.
  std::string finish();

 private:
  Tokenizer tokenizer_;
  bool skip_special_tokens_;
  std::vector<std::pair<std::string, size_t>> memories_;  // of the decoder's steps
};

}  // namespace wick::data
