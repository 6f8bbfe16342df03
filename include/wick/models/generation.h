// Continues prompts with a language model, a token at a time.
#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "wick/models/language_model.h"

namespace wick::models {

/// How to continue one prompt.
struct GenerateOptions {
  int64_t max_tokens = 128;              ///< It also ends where the model's context is full.
  double temperature = 0;                ///< Divides the logits. 0 takes the most likely token.
  int64_t top_k = 0;                     ///< Draws from so many of the most likely tokens, or with 0 or -1 from all.
  double top_p = 1;                      ///< And of those, from the fewest that add up to this, and at least one.
  uint64_t seed = 0;                     ///< The draws depend on it alone, and not on the rest of a batch.
  std::vector<std::string> stop{};       ///< The text ends before the first of these that is not empty.
  bool ignore_eos = false;               ///< Whether to go on after the model's end-of-text token.
  std::optional<std::string> adapter{};  ///< "" is the bare base. By default the one that is active at the start.
  std::vector<int64_t> end_tokens{};     ///< Further end-of-text tokens, besides the model's.
  /// Whether the text is one of its own, as a reply is. A SentencePiece tokenizer then drops the space that it starts
  /// with, which a continuation needs.
  bool is_new_text = false;
  /// Whether a step may also check guesses of the next tokens, which it takes from the n-grams of the text so far. That
  /// changes nothing but the speed.
  bool guess_ahead = true;
};

/// Why a sequence ended.
enum class Finish : uint8_t {
  kNotYet,
  kStop,    ///< At an end-of-text token or a stop string.
  kLength,  ///< At max_tokens, or at the end of the context.
  kFailed,  ///< Piece::error says why: scores that are not finite, a removed adapter, or no memory even alone.
};

/// What one step added to one sequence.
struct Piece {
  int64_t sequence = 0;            ///< The number that TextGenerator::add() gave, or the prompt's index in generate().
  std::optional<int64_t> token{};  ///< Empty only if it failed, or if max_tokens is 0.
  /// Whole characters, without special tokens. What may be the start of a stop string is held back until that is clear.
  std::string text{};
  Finish finish = Finish::kNotYet;  ///< Anything but kNotYet marks the sequence's last piece.
  std::exception_ptr error{};       ///< Set with kFailed.
  int64_t cached_tokens = 0;        ///< How many of the prompt's tokens a PromptCache had, so that they were not read.
};

/// A KV cache with the tokens that it holds, kept from one sequence for a later one that starts alike, such as the next
/// turn of a conversation. A copy goes on independently of the original, and shares its memory until either grows.
class PromptCache {
 public:
  /// Those that have been read: the last prompt, and all but the last token of what was added to it.
  const std::vector<int64_t>& tokens() const { return tokens_; }
  /// The number of them that a prompt starts with.
  int64_t common_prefix(const std::vector<int64_t>& prompt) const;
  /// The memory of its keys and values, with the room for further ones.
  int64_t bytes() const;
  /// Forgets all but the first so many tokens.
  void truncate(int64_t length);

 private:
  friend class TextGenerator;
  struct Weights;
  void prepare(const LanguageModel& model, const std::string& adapter, const std::vector<int64_t>& prompt);

  std::vector<int64_t> tokens_;
  SequenceCache cache_;
  std::shared_ptr<const Weights> weights_;  // that filled it
};

/// A running batch, which sequences join and leave between any two steps, whatever their adapters. Each has a cache of
/// its own. When memory runs short, the latest give theirs up and wait. It is for one thread at a time.
class TextGenerator {
 public:
  /// Shares the model. If that has no tokenizer, pieces have tokens but no text. Before the oldest sequence fails for
  /// lack of memory, step() calls `make_room`, and tries again as long as that gives true. It calls `free_spare` in the
  /// same way before any sequence has to wait, for memory that is cheap to give up.
  explicit TextGenerator(LanguageModel model, std::function<bool()> make_room = {},
                         std::function<bool()> free_spare = {});
  ~TextGenerator();
  TextGenerator(const TextGenerator&) = delete;
  TextGenerator& operator=(const TextGenerator&) = delete;

  /// Checks a prompt and its options, and gives the sequence's number, from 0 on. An empty prompt starts from the
  /// model's BOS token. One that is longer than the context is an error.
  ///
  /// The sequence takes what is in `cache`, and does not read the tokens again that its prompt starts with, unless the
  /// model, the adapter or any of their weights is another by now. However it ends, it leaves its own keys and values
  /// there, so `cache` must last until then.
  int64_t add(std::vector<int64_t> prompt, const GenerateOptions& options = {}, PromptCache* cache = nullptr);
  /// Drops a sequence, if it is still running.
  void cancel(int64_t sequence);
  /// Limits the tokens that the caches have room for together. Past that the latest sequences give theirs up and wait,
  /// as when memory runs short. The oldest runs whatever its length.
  void limit_cached_tokens(int64_t tokens) { most_cached_tokens_ = tokens; }
  /// The number of running sequences.
  int64_t size() const;
  /// The number of tokens that the model has read so far, over all sequences. A guess counts once its step has come.
  int64_t tokens_read() const { return tokens_read_; }
  /// The number of guesses that the model has checked so far.
  int64_t tokens_guessed() const { return tokens_guessed_; }
  /// The number of steps that did not run the model, because one of those was right.
  int64_t steps_saved() const { return steps_saved_; }

  /// Runs the model once, unless an earlier step has guessed this one's token. A sequence that does not wait gets a
  /// piece in each step, once all of its prompt has been read: long ones take several steps. Those that end leave the
  /// batch. One that makes the model throw fails alone.
  std::vector<Piece> step();

 private:
  struct Sequence;
  using Chosen = std::vector<std::pair<Sequence*, int64_t>>;  // with the number of tokens that each reads
  Chosen choose(std::vector<Piece>& pieces);
  void advance(const Chosen& chosen, std::vector<Piece>& pieces);
  bool advance_by_guesses(Sequence& sequence, std::vector<Piece>& pieces);
  void advance_or_fail(const Chosen& chosen, std::vector<Piece>& pieces);
  bool shrink(const Chosen& chosen);

  LanguageModel model_;
  std::function<bool()> make_room_;
  std::function<bool()> free_spare_;
  std::vector<std::unique_ptr<Sequence>> running_;  // the oldest first
  int64_t added_ = 0;
  int64_t tokens_read_ = 0;
  int64_t tokens_guessed_ = 0;
  int64_t steps_saved_ = 0;
  int64_t most_running_ = INT64_MAX;  // the others wait for memory
  int64_t most_prompt_tokens_;        // in a step
  int64_t most_cached_tokens_ = INT64_MAX;
};

/// All that was added to a prompt.
struct Completion {
  std::string text;                 ///< Without the prompt.
  std::vector<int64_t> tokens;      ///< With an end-of-text token or those of a stop string, which `text` lacks.
  int64_t prompt_tokens = 0;        ///< The length of the encoded prompt.
  Finish finish = Finish::kNotYet;  ///< Why it ended.
  int64_t cached_tokens = 0;        ///< As in Piece.

  /// Adds the next piece, or throws its error.
  void add(const Piece& piece);
};

/// Continues the prompts side by side. Prompt i draws with `options.seed + i`. `on_piece` sees the text as it comes.
/// Several threads may call it on one model at once.
std::vector<Completion> generate(const LanguageModel& model, const std::vector<std::string>& prompts,
                                 const GenerateOptions& options = {},
                                 const std::function<void(const Piece&)>& on_piece = {});

}  // namespace wick::models
