// GPT-2 and the Llama family, read from and written to Hugging Face's files. docs/language-models.md describes them.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "wick/data/text_dataset.h"
#include "wick/models/hub.h"
#include "wick/nn/lora.h"
#include "wick/nn/transformer.h"

namespace wick::models {

/// How rotary positions are stretched: all frequencies are divided by `factor` or, as in Llama 3, only the low ones.
struct RopeScaling {
  double factor = 1;             ///< 1 changes nothing.
  int64_t original_context = 0;  ///< Set for Llama 3's way, which uses the two below.
  double low_freq_factor = 1;    ///< A frequency with fewer turns in that context is divided.
  double high_freq_factor = 4;   ///< One with more is kept, and those between are blended.
};

/// The shape of a model. The default is GPT-2's, without its dropout.
struct LanguageModelConfig {
  std::string model_type = "gpt2";            ///< Or "llama".
  int64_t vocab_size = 50257;                 ///< The rows of the embedding, and the logits of a token.
  int64_t context = 1024;                     ///< The most tokens in a sequence.
  int64_t layers = 12;                        ///< The number of transformer blocks.
  int64_t hidden_size = 768;                  ///< The width of a token between them.
  int64_t intermediate_size = 0;              ///< 0 stands for 4 * hidden_size.
  int64_t heads = 12;                         ///< The attention heads of the queries.
  int64_t key_value_heads = 0;                ///< 0 stands for `heads`.
  int64_t head_size = 0;                      ///< 0 stands for hidden_size / heads.
  Activation activation = Activation::kNone;  ///< kNone stands for GPT-2's kGeluTanh, or Llama's kSilu.
  double norm_eps = 1e-5;                     ///< Added under the square root in each norm.
  bool tie_embeddings = true;                 ///< Whether the output layer shares the token embedding.
  double attention_dropout = 0;               ///< Of the attention weights, in training.
  std::optional<int64_t> bos{};               ///< The token that an empty prompt starts from.
  std::vector<int64_t> eos{};                 ///< Any of these ends a text.

  double embedding_dropout = 0;  ///< GPT-2's alone, as is the next.
  double residual_dropout = 0;   ///< Of what each block adds to its input.

  bool attention_bias = false;  ///< Llama's alone, as are the rest.
  bool mlp_bias = false;        ///< Whether the feed-forward projections have biases.
  double rope_theta = 10000;    ///< The base of the rotary frequencies.
  RopeScaling rope_scaling{};   ///< By default none.
};

/// Where and how a model's weights are held.
struct LanguageModelOptions {
  /// The dtype of the matrices: kFloat32, kFloat16, kBFloat16 or kInt8, and by default the file's. Only float32 ones
  /// can be trained. The arithmetic is float32 in any case.
  std::optional<DType> weights{};
  Device device{};  ///< It holds the weights and runs the model.
  /// Whether load() applies an adapter that it finds among the model's files, under the name "default".
  bool own_adapter = true;
};

/// The keys and values of one sequence so far. It starts empty, and then serves only the model and the adapter that
/// filled it. A copy goes on independently of the original.
class SequenceCache {
 public:
  /// The number of tokens held.
  int64_t length() const { return layers_.empty() ? 0 : layers_.back().length(); }
  /// Forgets all but the first so many. That also mends a cache after a call that threw.
  void truncate(int64_t length);

 private:
  friend class LanguageModel;
  std::vector<nn::KeyValueCache>& layers_for(uint64_t owner, int64_t count);

  std::vector<nn::KeyValueCache> layers_;
  uint64_t owner_ = 0;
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
  /// A model with random weights, in training mode.
  explicit LanguageModel(const LanguageModelConfig& config, const LanguageModelOptions& options = {},
                         std::optional<data::Tokenizer> tokenizer = {});

  /// Opens a folder or a Hugging Face id, in eval mode. Once it returns, the files are no longer needed.
  /// An adapter's folder or id gives its base with that adapter.
  static LanguageModel load(const std::string& model, const LanguageModelOptions& options = {});
  static LanguageModel load(hub::Repository& repository, const LanguageModelOptions& options = {});
  /// Writes a folder that load() and Transformers open, with int8 weights as float32. Adapters must be merged.
  /// The settings that it was loaded with are kept: the config's other fields, the tokenizer's, and the chat template.
  void save(const std::string& folder) const;

  /// The shape that it was made or loaded with.
  const LanguageModelConfig& config() const;
  /// Where the weights are.
  Device device() const;
  /// The module tree, with Transformers' names. All its linear weights are [out, in], also GPT-2's.
  nn::Module& network() const;
  /// Its LoRA adapters, of which it starts with none.
  nn::Adapters& adapters() const;
  /// Without one it works on ids alone.
  bool has_tokenizer() const;
  /// If there is none, it throws and says why.
  const data::Tokenizer& tokenizer() const;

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

  /// Writes an adapter as PEFT does, and names this model as its base. load_adapter() of peft.h reads one.
  void save_adapter(const std::string& name, const std::string& folder) const;

 private:
  struct State;
  explicit LanguageModel(std::shared_ptr<State> state) : state_(std::move(state)) {}
  Tensor hidden_states(const TokenBatch& batch) const;

  std::shared_ptr<State> state_;
};

}  // namespace wick::models
