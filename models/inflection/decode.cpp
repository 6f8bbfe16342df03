// Decoding with the TagTransformer: one new token for each live beam at a time, over cached keys and values.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "models/inflection/beam_search.h"
#include "nn/inference.h"
#include "runtime/fail.h"
#include "wick/models/tag_transformer.h"

namespace wick::models {

std::vector<Hypothesis> TagTransformer::decode(const data::PackedSequences& source, const DecodeOptions& options) {
  if (options.beam_size < 1) fail("decode", "the beam size must be positive, got ", options.beam_size);
  if (options.max_length < 1) fail("decode", "max_length must be positive, got ", options.max_length);
  const nn::Inference inference;

  const Tensor forbidden = zeros(options_.tgt_vocab_size, device());
  for (const int64_t token : {data::kPad, data::kBos, data::kUnk}) forbidden[token].fill_(-HUGE_VAL);

  const Tensor memory = encode(source);
  nn::DecoderCache cache;
  BeamSearch search(source.packing.sequences(), options.beam_size, data::kBos, data::kEos);
  for (int64_t position = 1; position <= options.max_length && !search.done(); ++position) {
    // To self-attention each beam is a sequence of its own. To cross-attention an item's beams are one packed
    // sequence of queries, so that they share the item's memory.
    const std::vector<int64_t> tokens = search.last_tokens();
    const Tensor x =
        add_positions(trg_embed_(tensor(tokens, memory.device())), std::vector<int64_t>(tokens.size(), position));
    const Tensor y = decoder_->forward(x.unsqueeze(0), memory, {},
                                       {.queries = Packing(search.beams_per_item()), .keys = source.packing}, &cache);
    search.advance((log_softmax(final_out_(y).to(kFloat32), -1) + forbidden).to_vector<float>());

    const Tensor parents = tensor(search.parents());
    if (equal(parents, arange(tokens.size()))) continue;
    for (nn::KeyValueCache& layer : cache.self) layer.select(parents.to(memory.device()));
  }
  return search.results();
}

Tensor TagTransformer::cross_attention(const std::vector<int64_t>& source, const std::vector<int64_t>& target) {
  const nn::Inference inference;
  std::vector<int64_t> positions(target.size());
  std::iota(positions.begin(), positions.end(), 1);
  std::vector<Tensor> weights;
  decoder_->forward(add_positions(trg_embed_(tensor(target, device())), positions),
                    encode({tensor(source), Packing({std::ssize(source)})}), {.is_causal = true},
                    {.weights = &weights});
  return cat(weights);
}

}  // namespace wick::models
