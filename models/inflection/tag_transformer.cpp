// The TagTransformer's weights, forward pass and loss. Everything runs on packed sequences.
#include "wick/models/tag_transformer.h"

#include <algorithm>
#include <cmath>
#include <string>

#include "models/inflection/pointer.h"
#include "wick/nn/init.h"

namespace wick::models {
namespace {

using data::PackedSequences;

[[noreturn]] void refuse(const std::string& cause) { throw Error("TagTransformer: " + cause); }

const TagTransformerOptions& checked(const TagTransformerOptions& options) {
  if (options.num_tags < 0 || options.src_vocab_size <= data::kUnk || options.tgt_vocab_size <= data::kUnk ||
      options.src_vocab_size - options.num_tags <= data::kUnk) {
    refuse("vocabularies of " + std::to_string(options.src_vocab_size) + " and " +
           std::to_string(options.tgt_vocab_size) + " ids cannot hold the 4 special tokens and " +
           std::to_string(options.num_tags) + " tags");
  }
  if (options.embed_dim < 4 || options.embed_dim % 2 != 0) {
    refuse("embed_dim must be even and at least 4, got " + std::to_string(options.embed_dim));
  }
  if (options.dim_feedforward < 1)
    refuse("dim_feedforward must be positive, got " + std::to_string(options.dim_feedforward));
  if (!(options.label_smoothing >= 0 && options.label_smoothing <= 1))
    refuse("label_smoothing must be from 0 to 1, got " + std::to_string(options.label_smoothing));
  if (options.copy_spans && options.src_vocab_size - options.num_tags != options.tgt_vocab_size)
    refuse("to copy spans, the source and the target must have the same characters");
  return options;
}

nn::Embedding make_embedding(int64_t rows, int64_t width, std::optional<int64_t> padding) {
  const Tensor weight = nn::init::normal_(empty({rows, width}), 0, 1 / std::sqrt(static_cast<double>(width)));
  if (padding) weight[*padding].zero_();
  return nn::Embedding(weight, {.padding_idx = padding});
}

// A pre-norm stack whose feed-forward blocks start Xavier-uniform with zero biases.
template <class Stack>
Stack make_stack(const TagTransformerOptions& options, int64_t layers, bool is_fresh) {
  const nn::TransformerLayerOptions layer{
      .dim_feedforward = options.dim_feedforward, .dropout = options.dropout, .norm_first = true};
  Stack stack(options.embed_dim, options.num_heads, {.num_layers = layers, .layer = layer, .final_norm = true});
  if (!is_fresh) return stack;
  auto& first = (*stack.layers)[0];
  for (nn::Layer* projection : {&*first.linear1, &*first.linear2}) {
    const std::vector<Tensor> weight_and_bias = projection->parameters();
    nn::init::xavier_uniform_(weight_and_bias[0]);
    nn::init::zeros_(weight_and_bias[1]);
  }
  for (int64_t i = 1; i < layers; ++i) (*stack.layers)[i].load_state_dict(first.state_dict());
  return stack;
}

// Row p holds all sines and then all cosines of position p. Row 0, for tags, is zero.
Tensor sinusoids(int64_t positions, int64_t width) {
  const int64_t half = width / 2;
  Tensor table = zeros({positions, width});
  auto* values = table.data_ptr<float>();
  for (int64_t i = 0; i < half; ++i) {
    const double frequency = std::exp(-std::log(10000.0) * static_cast<double>(i) / static_cast<double>(half - 1));
    for (int64_t p = 1; p < positions; ++p) {
      values[p * width + i] = static_cast<float>(std::sin(static_cast<double>(p) * frequency));
      values[p * width + half + i] = static_cast<float>(std::cos(static_cast<double>(p) * frequency));
    }
  }
  return table;
}

std::vector<int64_t> ids_of(const PackedSequences& sequences) {
  const Tensor& tokens = sequences.tokens;
  if (!tokens.defined() || tokens.dtype() != kInt64 || tokens.sizes() != Shape(sequences.packing.tokens())) {
    refuse("expected " + std::to_string(sequences.packing.tokens()) + " int64 tokens in one dimension");
  }
  return tokens.to_vector<int64_t>();
}

// Counts each sequence's tokens from 1. PAD and the ids from `first_tag` on are skipped, and get 0.
std::vector<int64_t> positions_of(const PackedSequences& sequences, int64_t first_tag) {
  std::vector<int64_t> positions = ids_of(sequences);
  const std::vector<int64_t>& offsets = sequences.packing.offsets();
  for (int64_t s = 0; s < sequences.packing.sequences(); ++s) {
    int64_t count = 0;
    for (int64_t i = offsets[s]; i < offsets[s + 1]; ++i) {
      positions[i] = positions[i] == data::kPad || positions[i] >= first_tag ? 0 : ++count;
    }
  }
  return positions;
}

// The real tokens of a padded [length, batch] tensor, and for each of its places 1 + the index among them, or 0.
struct Unpadded {
  PackedSequences sequences;
  std::vector<int64_t> rows;
};

Unpadded unpad(const Tensor& padded, const Tensor& mask) {
  if (!padded.defined() || !mask.defined() || padded.dim() != 2 || padded.sizes() != mask.sizes() ||
      padded.is_floating_point()) {
    refuse("expected integer ids and a mask of one shape, [length, batch]");
  }
  const std::vector<int64_t> ids = padded.to_vector<int64_t>();
  const std::vector<bool> real = mask.to_vector<bool>();
  std::vector<int64_t> tokens;
  std::vector<int64_t> lengths(padded.size(1));
  std::vector<int64_t> rows(ids.size());
  for (size_t b = 0; b < lengths.size(); ++b) {
    for (size_t i = b; i < ids.size(); i += lengths.size()) {
      if (!real[i]) continue;
      tokens.push_back(ids[i]);
      rows[i] = static_cast<int64_t>(tokens.size());
      ++lengths[b];
    }
  }
  return {{tensor(tokens), Packing(lengths)}, std::move(rows)};
}

}  // namespace

TagTransformer::TagTransformer(const Scope& at, const TagTransformerOptions& options) : options_(checked(options)) {
  const int64_t width = options.embed_dim;
  const int64_t targets = options.tgt_vocab_size;
  const bool is_tied = options.tie_target_embedding;
  if (is_tied) (at / "trg_embed").tie(at / "final_out");
  src_embed_ = at.add("src_embed", [&] { return make_embedding(options.src_vocab_size, width, data::kPad); });
  // An output layer of its own is drawn right after the target embedding, though it is listed last.
  Tensor output;
  trg_embed_ = at.add("trg_embed", [&] {
    nn::Embedding target = make_embedding(targets, width, data::kPad);
    if (!is_tied) output = nn::init::xavier_uniform_(empty({targets, width}));
    return target;
  });
  special_embeddings_ = at.add("special_embeddings", [&] { return make_embedding(2, width, std::nullopt); });
  encoder_ = at.add("encoder",
                    [&] { return make_stack<nn::TransformerEncoder>(options, options.encoder_layers, at.is_fresh()); });
  decoder_ = at.add("decoder",
                    [&] { return make_stack<nn::TransformerDecoder>(options, options.decoder_layers, at.is_fresh()); });
  if (is_tied) {
    final_out_ = at.linear("final_out", width, targets);
  } else {
    final_out_ = at.add("final_out", [&] { return nn::Linear(output, zeros(targets)); });
  }
  if (options.copy_spans) copier_ = at.child<Copier>("copier", options);
  at.attach(*this);
}

int64_t TagTransformer::count_nb_params() const {
  int64_t count = 0;
  for (const Tensor& parameter : parameters()) count += parameter.numel();
  return count;
}

Device TagTransformer::device() const { return src_embed_->parameters().front().device(); }

// dropout(sqrt(width) * embeddings + sinusoids).
Tensor TagTransformer::add_positions(const Tensor& embeddings, const std::vector<int64_t>& positions) {
  const int64_t last = positions.empty() ? 0 : *std::max_element(positions.begin(), positions.end());
  const Tensor table = sinusoids(last + 1, options_.embed_dim).to(embeddings.options());
  const double scale = std::sqrt(static_cast<double>(options_.embed_dim));
  return dropout(wick::add(embedding(table, tensor(positions, table.device())), embeddings, scale), options_.dropout,
                 is_training());
}

Tensor TagTransformer::encode(const PackedSequences& source) {
  const int64_t first_tag = options_.src_vocab_size - options_.num_tags;
  const std::vector<int64_t> positions = positions_of(source, first_tag);
  const Tensor tokens = source.tokens.to(device());
  const Tensor types = (tokens < first_tag).to(kInt64);
  const Tensor embeddings = src_embed_(tokens) + special_embeddings_(types);
  return encoder_->forward(add_positions(copier_ ? embeddings + copier_->context(source) : embeddings, positions),
                           {.queries = source.packing});
}

Tensor TagTransformer::logits(const PackedSequences& source, const PackedSequences& target) {
  if (copier_) refuse("a model that copies spans has no score for each token: use loss() or decode()");
  const std::vector<int64_t> positions = positions_of(target, options_.tgt_vocab_size);
  const Tensor memory = encode(source);
  return final_out_(decoder_->forward(add_positions(trg_embed_(target.tokens.to(memory.device())), positions), memory,
                                      {.is_causal = true, .queries = target.packing},
                                      {.queries = target.packing, .keys = source.packing}));
}

Tensor TagTransformer::forward(const Tensor& src, const Tensor& src_mask, const Tensor& tgt, const Tensor& tgt_mask) {
  const Unpadded target = unpad(tgt, tgt_mask);
  const Tensor packed = log_softmax(logits(unpad(src, src_mask).sequences, target.sequences), -1);
  const Tensor padding = zeros({1, options_.tgt_vocab_size}, packed.options());
  return embedding(cat({padding, packed}), tensor(target.rows, packed.device()).view(tgt.sizes()));
}

// Each token but a sequence's last is an input, and each but its first is a label.
Tensor TagTransformer::loss(const data::PackedBatch& batch, Reduction reduction) {
  const std::vector<int64_t> ids = ids_of(batch.target);
  if (copier_) return script_loss(batch.source, batch.target.packing, ids, reduction);
  const std::vector<int64_t>& offsets = batch.target.packing.offsets();
  std::vector<int64_t> inputs;
  std::vector<int64_t> labels;
  std::vector<int64_t> lengths(batch.target.packing.sequences());
  for (size_t s = 0; s < lengths.size(); ++s) {
    for (int64_t i = offsets[s] + 1; i < offsets[s + 1]; ++i, ++lengths[s]) {
      inputs.push_back(ids[i - 1]);
      labels.push_back(ids[i]);
    }
  }
  const bool counts = std::any_of(labels.begin(), labels.end(), [](int64_t id) { return id != data::kPad; });
  if (!counts && reduction == Reduction::kMean) reduction = Reduction::kSum;
  const Tensor scores = logits(batch.source, {tensor(inputs), Packing(lengths)});
  return cross_entropy(
      scores, tensor(labels, scores.device()),
      {.ignore_index = data::kPad, .reduction = reduction, .label_smoothing = options_.label_smoothing});
}

}  // namespace wick::models
