// The TagTransformer of Wu, Cotterell and Hulden (2021): a character-level encoder-decoder for inflection.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "wick/data/batch.h"
#include "wick/models/architecture.h"
#include "wick/nn/layers.h"
#include "wick/nn/transformer.h"

namespace wick::models {

/// The shape of a TagTransformer. The defaults are those of the `base` preset.
struct TagTransformerOptions {
  int64_t src_vocab_size = 0;        ///< The number of source ids, special ones and tags included.
  int64_t tgt_vocab_size = 0;        ///< The number of target ids, special ones included.
  int64_t num_tags = 0;              ///< How many of the last source ids are tags.
  int64_t embed_dim = 256;           ///< The width of a token in all layers.
  int64_t num_heads = 4;             ///< Attention heads, which divide that width.
  int64_t dim_feedforward = 1024;    ///< The width of the feed-forward blocks.
  int64_t encoder_layers = 2;        ///< How many read the source.
  int64_t decoder_layers = 2;        ///< How many write the target.
  double dropout = 0.1;              ///< Of the embeddings and inside the layers.
  double label_smoothing = 0.1;      ///< The share of the target's probability that loss() spreads out.
  bool tie_target_embedding = true;  ///< Whether the output layer shares the target embedding.
  /// Whether the decoder can copy a span of the source in two steps, by pointing at its ends. Both sides must give a
  /// character the same id.
  bool copy_spans = false;

  friend bool operator==(const TagTransformerOptions&, const TagTransformerOptions&) = default;
};

/// The options of TagTransformer::decode().
struct DecodeOptions {
  std::optional<int64_t> beam_size{};  ///< 4 for a model that copies spans, and else 1, which is greedy.
  int64_t max_length = 128;            ///< The most tokens to produce, EOS included.
};

/// One decoded sequence.
struct Hypothesis {
  std::vector<int64_t> tokens;  ///< Without BOS and EOS.
  double log_probability = 0;   ///< The sum over the tokens produced, in natural logarithms.
  bool finished = false;        ///< False if max_length came before EOS.
  /// With `copy_spans`, for each token: its position in the source, or -1 if it was not copied.
  std::vector<int64_t> copied_from{};
};

class Copier;

/// A pre-norm transformer whose source tags carry no position, so that their order does not matter.
class TagTransformer : public nn::Module {
 public:
  /// An untrained model. Both vocabulary sizes must be set.
  explicit TagTransformer(const TagTransformerOptions& options) : TagTransformer(Scope(), options) {}
  /// The same at a scope, which may have its weights.
  TagTransformer(const Scope& at, const TagTransformerOptions& options);

  /// Those that it was made with.
  const TagTransformerOptions& options() const { return options_; }
  /// The number of weights, counting tied ones once.
  int64_t count_nb_params() const;

  /// Scores [target tokens, tgt_vocab_size] for the token that follows each token of `target`. With `copy_spans`
  /// there are no such scores, so this and forward() throw.
  Tensor logits(const data::PackedSequences& source, const data::PackedSequences& target);
  /// Log-probabilities [T, B, tgt_vocab_size] from padded [T, B] ids and masks (1 for a real token); zero at padding.
  Tensor forward(const Tensor& src, const Tensor& src_mask, const Tensor& tgt, const Tensor& tgt_mask);
  /// The label-smoothed loss of every target token after BOS. With no such token it is 0. With `copy_spans` its
  /// terms are the steps that write the target.
  Tensor loss(const data::PackedBatch& batch, Reduction reduction = Reduction::kMean);

  /// The most likely target for each source, with dropout off and no gradient. It never holds PAD or BOS, and UNK
  /// only as a copy.
  std::vector<Hypothesis> decode(const data::PackedSequences& source, const DecodeOptions& options = {});
  /// The width of the beam that decode() takes with these options.
  int64_t beam_size(const DecodeOptions& options) const;
  /// Where the decoder looks in one source as it reads each token of one target, with dropout off and no gradient:
  /// [decoder layers, heads, target tokens, source tokens].
  Tensor cross_attention(const std::vector<int64_t>& source, const std::vector<int64_t>& target);

 private:
  Device device() const;
  Tensor script_loss(const data::PackedSequences& source, const Packing& targets, const std::vector<int64_t>& ids,
                     Reduction reduction);
  Tensor encode(const data::PackedSequences& source);
  Tensor add_positions(const Tensor& embeddings, const std::vector<int64_t>& positions);

  TagTransformerOptions options_;
  nn::Slot<nn::Layer> src_embed_;
  nn::Slot<nn::Layer> trg_embed_;
  nn::Slot<nn::Layer> special_embeddings_;
  nn::Slot<nn::TransformerEncoder> encoder_;
  nn::Slot<nn::TransformerDecoder> decoder_;
  nn::Slot<nn::Layer> final_out_;
  nn::Slot<Copier> copier_;  // with copy_spans
};

/// Its row in the table of architectures, for the config.json that an Inflector saves.
extern const Architecture kTagTransformer;

}  // namespace wick::models
