// Models that continue text, read from and written to Hugging Face's files. docs/language-models.md describes them.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "wick/data/chat_template.h"
#include "wick/data/text_dataset.h"
#include "wick/models/architecture.h"
#include "wick/models/hub.h"
#include "wick/nn/lora.h"
#include "wick/nn/transformer.h"

namespace wick::models {

/// What all language models have, whatever their architecture.
struct LanguageModelConfig {
  std::string model_type;                 ///< Such as "llama".
  int64_t vocab_size = 0;                 ///< The rows of the embedding, and the logits of a token.
  int64_t context = 0;                    ///< The most tokens in a sequence.
  std::vector<std::string> lora_targets;  ///< The modules that PEFT adapts by default.
  std::optional<int64_t> bos{};           ///< The token that an empty prompt starts from.
  std::vector<int64_t> eos{};             ///< Any of these ends a text.
};

/// Where and how a model's weights are held.
struct LanguageModelOptions {
  /// The type of the matrices: kFloat32, kFloat16, kBFloat16, or a block format such as kInt8 or kQ4_K. By default the
  /// file's. Only float32 ones can be trained.
  std::optional<WeightType> weights{};
  Device device{};  ///< It holds the weights and runs the model.
  /// Whether load() applies an adapter that it finds among the model's files, under the name "default".
  bool own_adapter = true;
  /// The type of its KV caches: kFloat16 or kFloat32. By default the former if any matrix is quantized.
  std::optional<DType> kv_cache{};
};

/// The keys and values of one sequence so far. It starts empty, and then serves only the model and the adapter that
/// filled it. A copy goes on independently of the original.
class SequenceCache {
 public:
  /// The number of tokens held.
  int64_t length() const { return layers_.empty() ? 0 : layers_.back().length(); }
  /// The memory of the keys and values of one token, or 0 while it is empty.
  int64_t bytes_per_token() const;
  /// The number of tokens that it has room for.
  int64_t room() const { return layers_.empty() ? 0 : layers_.back().room(); }
  /// From now on it takes no room for more than so many tokens, unless it is given more.
  void limit_room(int64_t tokens) { longest_ = tokens; }
  /// Forgets all but the first so many. That also mends a cache after a call that threw.
  void truncate(int64_t length);

 private:
  friend class LanguageModel;
  friend class PromptCache;
  std::vector<nn::KeyValueCache>& layers_for(uint64_t owner, int64_t count, DType dtype);

  std::vector<nn::KeyValueCache> layers_;
  uint64_t owner_ = 0;
  int64_t longest_ = INT64_MAX;
  bool is_widened_ = false;  // since a key or value was too large for float16
};

/// Sequences that run side by side, with no padding.
struct TokenBatch {
  std::vector<std::vector<int64_t>> sequences;  ///< The ids of each. With a cache, only the new ones.
  std::vector<std::string> adapters{};   ///< For each its own, where "" is the bare base. By default the active one.
  std::vector<SequenceCache*> caches{};  ///< For each its own, which it continues. They need gradients off.
};

/// How well a model predicts some text.
struct Perplexity {
  double loss = 0;     ///< The mean of -log p over the predicted tokens.
  int64_t tokens = 0;  ///< How many those are.

  /// The perplexity itself: e to the power of `loss`.
  double value() const;
};

/// A causal language model with its tokenizer and adapters. Copies share all that. Several threads may score and
/// generate with it at once, each with its own adapter, as long as none changes its weights, adapters or modes.
class LanguageModel {
 public:
  /// A model with random weights, in training mode, from the fields of a config.json.
  explicit LanguageModel(const Json& config, const LanguageModelOptions& options = {},
                         std::optional<data::Tokenizer> tokenizer = {},
                         const Architectures& architectures = decoder_architectures());

  /// Opens a folder, a GGUF file or a Hugging Face id, in eval mode. Once it returns, the files are no longer needed.
  /// An adapter's folder or id gives its base with that adapter. The `architectures` may be your own.
  static LanguageModel load(const std::string& model, const LanguageModelOptions& options = {},
                            const Architectures& architectures = decoder_architectures());
  static LanguageModel load(hub::Repository& repository, const LanguageModelOptions& options = {},
                            const Architectures& architectures = decoder_architectures());
  /// Writes a folder that load() and Transformers open, with quantized weights as float32. Adapters must be merged.
  /// The settings that it was loaded with are kept: the config's other fields, the tokenizer's, and the chat template.
  void save(const std::string& folder) const;

  /// Its sizes and its first and last tokens.
  const LanguageModelConfig& config() const;
  /// Where the weights are.
  Device device() const;
  /// The type of the keys and values in a SequenceCache. One that meets a number too large for float16 becomes float32.
  DType kv_cache_dtype() const;
  /// The most tokens that logits() can add to one cache, each with the very bits that it would get in a call of its
  /// own. That is more than 1 only in the CPU's SIMD kernels, and for a Decoder that says `is_batch_invariant`.
  int64_t invariant_tokens() const;
  /// The module tree, with Transformers' names. All its linear weights are [out, in], also GPT-2's.
  nn::Module& network() const;
  /// Its LoRA adapters, of which it starts with none.
  nn::Adapters& adapters() const;
  /// Without one it works on ids alone.
  bool has_tokenizer() const;
  /// If there is none, it throws and says why.
  const data::Tokenizer& tokenizer() const;
  /// Whether it was loaded with a chat template that wick can read, as an instruct model is.
  bool has_chat_template() const;
  /// If there is none, it throws and says why.
  const data::ChatTemplate& chat_template() const;
  /// The tokens that end the assistant's turn: those of config().eos, and the tokenizer's eos_token.
  std::vector<int64_t> end_of_turn() const;

  /// With it, a training step keeps only each layer's input, and runs the layer again in the backward pass.
  void set_checkpointing(bool enabled) const;

  /// Scores [all tokens, vocab_size] for the token after each one.
  Tensor logits(const TokenBatch& batch) const;
  /// Only those [sequences, vocab_size] after each sequence's last token.
  Tensor next_logits(const TokenBatch& batch) const;
  /// The sum or mean of -log p over the predicted tokens, or 0 with none. The logits exist only a few rows at a time.
  Tensor loss(const std::vector<data::TokenSequence>& sequences, Reduction reduction = Reduction::kMean,
              const std::vector<std::string>& adapters = {}) const;
  /// Scores any number of sequences without dropout or gradients, by default with the active adapter.
  Perplexity evaluate(const data::TokenSequences& sequences, const std::optional<std::string>& adapter = {}) const;

  /// Tokenizes documents for this model. The `window` is by default its context, but at most 1024.
  data::TokenSequences tokenize(const data::Documents& documents, std::optional<int64_t> window = {}) const;

  /// Writes an adapter as PEFT does, and names this model as its base. A path that ends in ".gguf" gets the file that
  /// llama.cpp takes instead.
  void save_adapter(const std::string& name, const std::string& path) const;
  /// Adds an adapter in either form, from a folder, a GGUF file or a Hugging Face id.
  void load_adapter(const std::string& name, const std::string& source) const;
  void load_adapter(const std::string& name, hub::Repository& source) const;

 private:
  struct State;
  friend const State& state_of(const LanguageModel& model) { return *model.state_; }  // for the writers of files
  explicit LanguageModel(std::shared_ptr<State> state) : state_(std::move(state)) {}
  Tensor run_layers(const TokenBatch& batch) const;
  Tensor hidden_states(const TokenBatch& batch) const;

  std::shared_ptr<State> state_;
};

}  // namespace wick::models
