// Models that embed, rank and classify text, read from and written to the files of Transformers and
// sentence-transformers. docs/encoders.md describes them.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "wick/data/labelled_texts.h"
#include "wick/data/tokenizer.h"
#include "wick/models/accuracy.h"
#include "wick/models/encoder.h"
#include "wick/models/hub.h"
#include "wick/nn/lora.h"

namespace wick::models {

/// What all text encoders have, whatever their architecture.
struct TextEncoderConfig {
  std::string model_type;  ///< Such as "bert".
  int64_t vocab_size = 0;  ///< The rows of the embedding.
  int64_t context = 0;     ///< The most tokens in a sequence.
  /// What every text is cut to, if the model or the options say so. Without it, a text to embed or to rank is still cut
  /// to the tokenizer's max_length(), as in sentence-transformers. Any other text past the context is an error.
  std::optional<int64_t> max_length{};
  int64_t dimensions = 0;                        ///< Of an embedding.
  std::map<std::string, std::string> prompts{};  ///< What may go before a text to embed, by name.
  HeadKind head = HeadKind::kNone;               ///< What it classifies.
  std::vector<std::string> labels{};             ///< One for each logit.
  std::vector<std::string> lora_targets{};       ///< The modules that PEFT adapts by default.
};

/// The options of TextEncoder::load().
struct TextEncoderOptions {
  std::optional<WeightType> weights{};  ///< The dtype of the matrices, as in WeightOptions.
  Device device{};                      ///< It holds the weights and runs the model.
  /// A folder or id with PEFT's files, in place of an adapter that is among the model's own. Either gets the name
  /// "default". A head that was saved with it becomes the model's.
  std::string adapter{};
  bool own_adapter = true;              ///< False leaves out an adapter that is among the model's files.
  std::vector<std::string> labels{};    ///< In place of the config's.
  bool new_head = false;                ///< Gives the model a random head that sorts texts into those `labels`.
  std::optional<int64_t> max_length{};  ///< In place of the model's own. save() keeps it.
};

/// How texts are embedded.
struct EmbedOptions {
  /// Which of the model's prompts goes before each text. By default its default one, if any. "" is none.
  std::optional<std::string> prompt_name{};
  /// Keeps only the first so many, and scales them to length 1 again if the model's embeddings have that length.
  std::optional<int64_t> dimensions{};
};

/// A text or a pair of texts as a model takes it.
struct EncoderInput {
  std::vector<int64_t> ids;      ///< With the special tokens.
  std::vector<int64_t> types{};  ///< One for each id, or none for all zeros.
  int64_t prompt_tokens = 0;     ///< How many of the first ids are a prompt's, which some models do not pool.
  int64_t truncated = 0;         ///< How many tokens were cut off.
};

/// How well one document answers a query.
struct Ranked {
  int64_t index = 0;      ///< Its place among the documents.
  double score = 0;       ///< Higher is better.
  int64_t truncated = 0;  ///< How many tokens of the pair were cut off.
};

/// One class that a text may belong to.
struct LabelScore {
  int64_t index = 0;  ///< Its place among the logits.
  double score = 0;   ///< What TextEncoder::probabilities() gives.
  std::string label;  ///< Its name.
};

/// A run of tokens that have one label.
struct Entity {
  std::string label;      ///< Without "B-" or "I-".
  double score = 0;       ///< The mean of its tokens' probabilities.
  data::ByteRange bytes;  ///< Where it lies in its text.
};

/// A text encoder with its tokenizer and adapters. Copies share all that. Several threads may use it at once, as long
/// as none changes its weights, adapters or modes. Texts run with the active adapter, without padding, and in batches
/// that shrink to fit the memory limit. All results but those of logits() are on the CPU.
class TextEncoder {
 public:
  /// Opens a folder or a Hugging Face id, in eval mode. Once it returns, the files are no longer needed.
  /// An adapter's folder or id gives its base with that adapter. The `architectures` may be your own.
  static TextEncoder load(const std::string& model, const TextEncoderOptions& options = {},
                          const Architectures& architectures = encoder_architectures());
  static TextEncoder load(hub::Repository& repository, const TextEncoderOptions& options = {},
                          const Architectures& architectures = encoder_architectures());
  /// Writes a folder that load(), Transformers and sentence-transformers open, with int8 weights as float32.
  /// Adapters must be merged. A masked language model is saved without its head.
  void save(const std::string& folder) const;
  /// The names of the files that save() writes.
  std::vector<std::string> file_names() const;
  /// Throws, as save() does, if a folder has another model's tokenizer files or modules, which would apply to this one.
  void check_can_save(const std::string& folder) const;
  /// Writes an adapter as PEFT does, with this model as its base, and with the head unless that is the base's own.
  void save_adapter(const std::string& name, const std::string& folder) const;

  /// Its sizes, labels and prompts.
  const TextEncoderConfig& config() const;
  /// Where the weights are.
  Device device() const;
  /// The module tree, with Transformers' names.
  nn::Module& network() const;
  /// Its LoRA adapters.
  nn::Adapters& adapters() const;
  /// The one among its files.
  const data::Tokenizer& tokenizer() const;
  /// The parameters of a new head, which must be trained even where an adapter freezes the rest. Otherwise none.
  NamedTensors new_parameters() const;
  /// With it, a training step keeps only each layer's input, and runs the layer again in the backward pass.
  void set_checkpointing(bool enabled) const;

  /// [texts, dimensions], by the model's own pooling and modules, or else the mean over the tokens.
  Tensor embed(const std::vector<std::string>& texts, const EmbedOptions& options = {}) const;
  /// The documents from the best to the worst. It needs a head with one label.
  std::vector<Ranked> rerank(std::string_view query, const std::vector<std::string>& documents) const;
  /// For each text all classes, from the likeliest on.
  std::vector<std::vector<LabelScore>> classify(const std::vector<std::string>& texts) const;
  /// For each text its entities, grouped as by the "simple" strategy of Transformers' pipeline.
  std::vector<std::vector<Entity>> find_entities(const std::vector<std::string>& texts) const;
  /// The share of examples whose likeliest class is their label, which is the name or the number of a class.
  Accuracy evaluate(const data::LabelledTexts& examples) const;

  /// The steps of those. First the tokens: for embed(), for rerank() or any other pair, and for the rest.
  /// @{
  EncoderInput tokenize_to_embed(std::string_view text, const EmbedOptions& options = {}) const;
  EncoderInput tokenize_pair(std::string_view first, std::string_view second) const;
  EncoderInput tokenize(std::string_view text) const;
  /// @}
  /// Throws unless the ids are the model's, and fit its context.
  void check(const EncoderInput& input) const;
  /// What embed() gives, for tokens.
  Tensor embed_tokens(const std::vector<EncoderInput>& inputs) const;
  /// Applies EmbedOptions::dimensions to that.
  Tensor shorten(const Tensor& embeddings, std::optional<int64_t> dimensions) const;
  /// The head's output for one batch, on the model's device and with gradients: [inputs or all tokens, labels].
  Tensor logits(const std::vector<EncoderInput>& inputs) const;
  /// The same for any number of inputs, without dropout or gradients.
  Tensor predict(const std::vector<EncoderInput>& inputs) const;
  /// What Transformers' pipeline makes of logits: the softmax, or for one label or several at a time the sigmoid. Those
  /// of a regression stay as they are.
  Tensor probabilities(const Tensor& logits) const;
  /// What sentence-transformers' CrossEncoder makes of the logits [pairs, 1]: by default the sigmoid.
  Tensor relevance(const Tensor& logits) const;

 private:
  struct State;
  explicit TextEncoder(std::shared_ptr<State> state) : state_(std::move(state)) {}
  Tensor hidden_states(std::span<const EncoderInput> inputs) const;
  Tensor head_output(std::span<const EncoderInput> inputs) const;

  std::shared_ptr<State> state_;
};

}  // namespace wick::models
