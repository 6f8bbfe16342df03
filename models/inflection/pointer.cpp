// A position's logit is the scaled dot product of its encoding with a query from the decoder.
#include "models/inflection/pointer.h"

#include <algorithm>
#include <cmath>

#include "runtime/fail.h"
#include "wick/nn/init.h"

namespace wick::models {
namespace {

constexpr int64_t kNeighbours[] = {-2, -1, 1, 2};
constexpr int64_t kFarthestEnd = 12;  // a greater distance counts as this one
constexpr double kContextWeight = 0.5;
constexpr double kLeastProbability = 1e-20;  // keeps the logarithm and its gradient finite

nn::Slot<nn::Layer> add_table(const Scope& at, const std::string& name, int64_t rows, int64_t width) {
  return at.add(name, [&] {
    return nn::Embedding(nn::init::normal_(empty({rows, width}), 0, 1 / std::sqrt(static_cast<double>(width))));
  });
}

nn::Slot<nn::Layer> add_square(const Scope& at, const std::string& name, int64_t width) {
  return at.add(name, [&] { return nn::Linear(width, width); });
}

}  // namespace

Copier::Copier(const Scope& at, const TagTransformerOptions& options)
    : scripts_(options.tgt_vocab_size),
      vocabulary_(options.tgt_vocab_size),
      context_embed_(
          add_table(at, "context_embed", std::ssize(kNeighbours) * vocabulary_ + kFarthestEnd + 1, options.embed_dim)),
      side_embed_(add_table(at, "side_embed", 2, options.embed_dim)),
      value_(add_square(at, "value", options.embed_dim)),
      span_query_(add_square(at, "span_query", options.embed_dim)),
      letter_query_(add_square(at, "letter_query", options.embed_dim)) {}

// The table has a vocabulary's rows for each neighbour, and then the distances. Tags are nobody's neighbours.
Tensor Copier::context(const data::PackedSequences& source) {
  const std::vector<int64_t> ids = source.tokens.to_vector<int64_t>();
  const std::vector<int64_t>& offsets = source.packing.offsets();
  std::vector<int64_t> rows;
  for (int64_t item = 0; item < source.packing.sequences(); ++item) {
    std::vector<int64_t> word;
    std::copy_if(ids.begin() + offsets[item], ids.begin() + offsets[item + 1], std::back_inserter(word),
                 [&](int64_t id) { return id < vocabulary_; });
    for (int64_t i = offsets[item], place = 0; i < offsets[item + 1]; ++i) {
      const bool is_tag = ids[i] >= vocabulary_;
      int64_t first_row = 0;
      for (const int64_t distance : kNeighbours) {
        const int64_t other = place + distance;
        rows.push_back(first_row + (is_tag || other < 0 || other >= std::ssize(word) ? data::kPad : word[other]));
        first_row += vocabulary_;
      }
      rows.push_back(first_row + (is_tag ? 0 : std::min(std::ssize(word) - place++, kFarthestEnd)));
    }
  }
  const Tensor indices = tensor(rows, context_embed_->parameters().front().device());
  return context_embed_(indices.view({std::ssize(ids), std::ssize(kNeighbours) + 1})).sum(1) * kContextWeight;
}

Pointer::Pointer(Copier& weights, const data::PackedSequences& source, const Tensor& memory)
    : weights_(weights), ids_(source.tokens.to_vector<int64_t>()), packing_(source.packing), memory_(memory) {
  for (int64_t item = 0; item < packing_.sequences(); ++item) {
    if (this->source(item).empty())
      fail("TagTransformer", "source ", item, " is empty, so there is nothing to point at");
    longest_ = std::max(longest_, std::ssize(this->source(item)));
  }
  std::vector<int64_t> rows;
  for (int64_t item = 0; item < packing_.sequences(); ++item) {
    for (int64_t j = 0; j < longest_; ++j)
      rows.push_back(std::min(packing_.offsets()[item] + j, packing_.offsets()[item + 1] - 1));
  }
  keys_ = embedding(memory, tensor(rows, memory.device()).view({packing_.sequences(), longest_}));
}

EditScripts::Ids Pointer::source(int64_t item) const {
  return {ids_.begin() + packing_.offsets()[item], ids_.begin() + packing_.offsets()[item + 1]};
}

Tensor Pointer::embed(const std::vector<ScriptRow>& rows, nn::Layer& tokens) const {
  std::vector<int64_t> ids;
  std::vector<int64_t> places;
  std::vector<int64_t> sides;
  std::vector<int64_t> points;
  for (const ScriptRow& row : rows) {
    const bool is_pointer = scripts().is_pointer(row.step);
    ids.push_back(is_pointer ? data::kPad : row.step);
    places.push_back(is_pointer ? packing_.offsets()[row.item] + scripts().position(row.step) : 0);
    sides.push_back(row.opens ? 1 : 0);
    points.push_back(is_pointer ? 1 : 0);
  }
  const auto on_device = [&](const std::vector<int64_t>& values) { return tensor(values, memory_.device()); };
  // The model multiplies embeddings by the root of their width, and the encoder's output is that large already.
  const double scale = 1 / std::sqrt(static_cast<double>(memory_.size(1)));
  const Tensor pointed =
      add(weights_.side_embed_(on_device(sides)), weights_.value_(embedding(memory_, on_device(places))), scale);
  return where(on_device(points).unsqueeze(1) != 0, pointed, tokens(on_device(ids)));
}

// The queries are padded to a matrix for each item, so that one batched product serves all.
Tensor Pointer::position_logits(const std::vector<ScriptRow>& rows, const Tensor& queries) const {
  const int64_t items = packing_.sequences();
  std::vector<int64_t> counts(items);
  std::vector<int64_t> slots;
  slots.reserve(rows.size());
  for (const ScriptRow& row : rows) slots.push_back(counts[row.item]++);
  const int64_t most = items == 0 ? 0 : std::ranges::max(counts);
  std::vector<int64_t> padded(items * most);
  for (int64_t i = 0; i < std::ssize(rows); ++i) {
    slots[i] += rows[i].item * most;
    padded[slots[i]] = i;
  }
  const Tensor by_item = embedding(queries, tensor(padded, queries.device()).view({items, most}));
  const Tensor all = matmul(by_item / std::sqrt(static_cast<double>(queries.size(1))), keys_.transpose(1, 2));
  return embedding(all.view({items * most, longest_}), tensor(slots, queries.device()));
}

// Over tokens, ends of spans and single letters. A span opens at a character that another follows, and closes at one of
// those that follow it without a gap.
Tensor Pointer::mask(const std::vector<ScriptRow>& rows) const {
  const int64_t vocabulary = weights_.vocabulary_;
  const Tensor result = full({std::ssize(rows), vocabulary + 2 * longest_}, -HUGE_VAL);
  auto* tokens = result.data_ptr<float>();
  for (const ScriptRow& row : rows) {
    float* ends = tokens + vocabulary;
    float* letters = ends + longest_;
    const EditScripts::Ids ids = source(row.item);
    const auto has_character = [&](int64_t j) { return j < std::ssize(ids) && scripts().is_character(ids[j]); };
    if (row.opens) {
      for (int64_t j = scripts().position(row.step) + 1; has_character(j); ++j) ends[j] = 0;
    } else {
      std::fill_n(tokens, vocabulary, 0.0F);
      for (int64_t j = 0; j < std::ssize(ids); ++j) {
        if (has_character(j) && has_character(j + 1)) ends[j] = 0;
        if (has_character(j)) letters[j] = 0;
      }
    }
    tokens = letters + longest_;
  }
  return result;
}

Tensor Pointer::log_probabilities(const std::vector<ScriptRow>& rows, const Tensor& states,
                                  const Tensor& logits) const {
  std::vector<int64_t> letters(rows.size() * longest_, data::kPad);
  for (size_t i = 0; i < rows.size(); ++i) {
    std::ranges::replace_copy_if(
        source(rows[i].item), &letters[i * longest_], [&](int64_t id) { return !scripts().is_character(id); },
        data::kPad);
  }
  const Tensor hidden = mask(rows).to(states.device());
  const Tensor all = softmax(cat({logits, position_logits(rows, weights_.span_query_(states)),
                                  position_logits(rows, weights_.letter_query_(states))},
                                 1) +
                                 hidden,
                             -1);
  const int64_t steps = weights_.vocabulary_ + longest_;
  const Tensor merged = all.narrow(1, 0, steps)
                            .scatter_add(1, tensor(letters, states.device()).view({std::ssize(rows), longest_}),
                                         all.narrow(1, steps, longest_));
  return log(merged + kLeastProbability) + hidden.narrow(1, 0, steps);
}

}  // namespace wick::models
