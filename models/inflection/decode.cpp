// Decoding with the TagTransformer: one step for each live beam at a time, over cached keys and values.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include "models/inflection/beam_search.h"
#include "models/inflection/pointer.h"
#include "nn/inference.h"
#include "runtime/fail.h"
#include "wick/models/tag_transformer.h"

namespace wick::models {
namespace {

constexpr int64_t kCopyingBeam = 4;

// What each live beam reads next, given what the beams of the last step read.
std::vector<ScriptRow> next_rows(const Pointer& pointer, const BeamSearch& search, const std::vector<ScriptRow>& last) {
  const std::vector<int64_t> parents = search.parents();
  std::vector<ScriptRow> rows;
  for (const int64_t step : search.last_tokens()) rows.push_back(pointer.next(last[parents[rows.size()]], step));
  return rows;
}

}  // namespace

int64_t TagTransformer::beam_size(const DecodeOptions& options) const {
  return options.beam_size.value_or(options_.copy_spans ? kCopyingBeam : 1);
}

std::vector<Hypothesis> TagTransformer::decode(const data::PackedSequences& source, const DecodeOptions& options) {
  if (beam_size(options) < 1) fail("decode", "the beam size must be positive, got ", beam_size(options));
  if (options.max_length < 1) fail("decode", "max_length must be positive, got ", options.max_length);
  const nn::Inference inference;

  const Tensor memory = encode(source);
  std::optional<Pointer> pointer;
  if (copier_) pointer.emplace(*copier_, source, memory);
  std::vector<ScriptRow> rows;
  rows.reserve(source.packing.sequences());
  for (int64_t item = 0; item < source.packing.sequences(); ++item) rows.push_back({item, data::kBos, false});

  nn::DecoderCache cache;
  BeamSearch search(source.packing.sequences(), beam_size(options), data::kBos, data::kEos);
  for (int64_t position = 1; position <= options.max_length && !search.done(); ++position) {
    // To self-attention each beam is a sequence of its own. To cross-attention an item's beams are one packed
    // sequence of queries, so that they share the item's memory.
    const std::vector<int64_t> steps = search.last_tokens();
    if (pointer) rows = next_rows(*pointer, search, rows);
    const Tensor read = pointer ? pointer->embed(rows, *trg_embed_) : trg_embed_(tensor(steps, memory.device()));
    const Tensor x = add_positions(read, std::vector<int64_t>(steps.size(), position));
    const Tensor y = decoder_->forward(
        x.unsqueeze(0), memory, {}, {.queries = Packing(search.beams_per_item()), .keys = source.packing}, &cache)[0];
    const Tensor logits = final_out_(y).to(kFloat32);
    std::vector<float> scores =
        (pointer ? pointer->log_probabilities(rows, y, logits) : log_softmax(logits, -1)).to_vector<float>();
    for (size_t row = 0; row < steps.size(); ++row) {
      float* own = &scores[row * scores.size() / steps.size()];
      own[data::kPad] = own[data::kBos] = -HUGE_VALF;
      if (!pointer || std::ranges::count(pointer->source(rows[row].item), data::kUnk) == 0)
        own[data::kUnk] = -HUGE_VALF;
    }
    search.advance(scores);

    const Tensor parents = tensor(search.parents());
    if (equal(parents, arange(steps.size()))) continue;
    for (nn::KeyValueCache& layer : cache.self) layer.select(parents.to(memory.device()));
  }
  std::vector<Hypothesis> results = search.results();
  for (int64_t item = 0; pointer && item < std::ssize(results); ++item) {
    results[item] = pointer->scripts().apply(pointer->source(item), results[item], options.max_length);
  }
  return results;
}

Tensor TagTransformer::cross_attention(const std::vector<int64_t>& source, const std::vector<int64_t>& target) {
  const nn::Inference inference;
  const data::PackedSequences packed = {tensor(source), Packing({std::ssize(source)})};
  const Tensor memory = encode(packed);
  const auto attention = [&](const Tensor& read) {
    std::vector<int64_t> positions(read.size(0));
    std::iota(positions.begin(), positions.end(), 1);
    std::vector<Tensor> weights;
    decoder_->forward(add_positions(read, positions), memory, {.is_causal = true}, {.weights = &weights});
    return cat(weights);
  };
  if (!copier_) return attention(trg_embed_(tensor(target, device())));

  // A token is read with the step that writes it, and a span's tokens with the step that opens it, but for its last.
  const Pointer pointer(*copier_, packed, memory);
  pointer.scripts().check(target);
  std::vector<ScriptRow> rows;
  std::vector<int64_t> row_of_token;
  ScriptRow row = {0, data::kBos, false};
  for (const int64_t step : pointer.scripts().script(source, target)) {
    if (row.opens) row_of_token.insert(row_of_token.end(), step - row.step - 1, std::ssize(rows) - 1);
    row_of_token.push_back(std::ssize(rows));
    rows.push_back(row = pointer.next(row, step));
  }
  return attention(pointer.embed(rows, *trg_embed_)).index_select(2, tensor(row_of_token, device()));
}

}  // namespace wick::models
