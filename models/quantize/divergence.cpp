// Compares two models' predictions, token by token.
#include <algorithm>

#include "models/batches.h"
#include "models/quantize/packed_tokens.h"
#include "nn/inference.h"
#include "wick/models/quantize.h"

namespace wick::models {
namespace {

constexpr int64_t kBatchTokens = 512;  // unless one sequence has more
constexpr int64_t kChunkLogits = 1 << 22;

// The head's input at the listed rows.
Tensor final_states(const LanguageModel& model, const PackedTokens& tokens, const std::vector<int64_t>& rows) {
  Decoder& decoder = decoder_of(model);
  Tensor x = tokens.embedded(model);
  for (Pass pass = tokens.pass(0); pass.layer < std::ssize(decoder.layers); ++pass.layer)
    x = decoder.layers[pass.layer](x, pass);
  return decoder.norm(index_select(x, 0, tensor(rows, x.device())));
}

}  // namespace

Divergence divergence(const LanguageModel& source, const LanguageModel& other, const data::TokenSequences& sequences,
                      const OnProgress& on_progress) {
  const int64_t vocabulary = source.config().vocab_size;
  if (other.config().vocab_size != vocabulary)
    fail("divergence", "the vocabularies differ: ", vocabulary, " and ", other.config().vocab_size, " tokens");
  const nn::Inference inference;
  const Tensor totals = zeros(4, kFloat64);
  int64_t count = 0;
  for (size_t next = 0; next < sequences.size();) {
    if (on_progress) on_progress(static_cast<double>(next) / static_cast<double>(sequences.size()));
    PackedTokens tokens;
    std::vector<int64_t> rows;  // those that predict something
    std::vector<int64_t> targets;
    while (next < sequences.size() && tokens.size() < kBatchTokens) {
      const data::TokenSequence sequence = sequences[next++];
      if (sequence.given < 1) fail("divergence", "the first token of a sequence must be given");
      const std::vector<int64_t> predicted = sequence.predicted_indices();
      for (const int64_t i : predicted) {
        rows.push_back(tokens.size() + i - 1);
        targets.push_back(sequence.tokens[i]);
      }
      if (!predicted.empty()) tokens.add(sequence, predicted.back());
    }
    if (rows.empty()) continue;

    const Tensor states[] = {final_states(source, tokens, rows), final_states(other, tokens, rows)};
    const Tensor answers = tensor(targets, source.device()).unsqueeze(1);
    in_batches(std::ssize(rows), kChunkLogits / vocabulary + 1, [&](int64_t first, int64_t size) {
      const Tensor p = log_softmax(decoder_of(source).logits(states[0].narrow(0, first, size)), 1);
      const Tensor q = log_softmax(decoder_of(other).logits(states[1].narrow(0, first, size)), 1).to(p.device());
      const auto loss = [&](const Tensor& logs) { return -sum(gather(logs, 1, answers.narrow(0, first, size))); };
      const Tensor agreed = sum(argmax(p, 1) == argmax(q, 1)).to(kFloat32);
      totals.add_(stack({sum(exp(p).mul_(p - q)), agreed, loss(p), loss(q)}).to(totals.options()));
    });
    count += std::ssize(rows);
  }
  if (count == 0) fail("divergence", "there is no token to predict");
  const std::vector<double> means = (totals / count).to_vector<double>();
  return {std::max(means[0], 0.0), means[1], {means[2], count}, {means[3], count}};
}

}  // namespace wick::models
