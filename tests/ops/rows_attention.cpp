// The rows of attention, against a reference that forms each query's scores in full.
#include <algorithm>
#include <cmath>
#include <limits>

#include "tests/ops/table.h"
#include "wick/attention.h"

namespace wick::test {
namespace {

constexpr double kHidden = -std::numeric_limits<double>::infinity();

// One query, and what it needs to know of its keys.
struct Query {
  int64_t position = 0;
  int64_t queries = 0;
  int64_t keys = 0;
  int64_t features = 0;
  int64_t first_random = 0;  // the index of its first key in the dropout mask
  std::function<double(int64_t key, int64_t feature)> product;
  std::function<double(int64_t key)> bias;
};

// What each key's value counts for.
Values weights_of(const Query& query, const AttentionOptions& options) {
  const double scale = options.scale.value_or(1 / std::sqrt(query.features));
  const int64_t last = query.position + (options.causal == Causal::kBottomRight ? query.keys - query.queries : 0);
  const Array scores = generate(query.keys, [&](const Shape& key) {
    if (options.causal != Causal::kNone && key[0] > last) return kHidden;
    if (options.window != 0 && key[0] <= last - options.window) return kHidden;
    double sum = 0;
    for (int64_t feature = 0; feature < query.features; ++feature) sum += query.product(key[0], feature);
    return scale * sum + query.bias(key[0]);
  });
  Values weights(query.keys, 0.0);
  if (largest(scores.values) == kHidden) return weights;
  const Array logs = log_probabilities(scores, 0);
  for (int64_t key = 0; key < query.keys; ++key) {
    weights[key] = std::exp(logs.values[key]) * dropout_factor(options.dropout, query.first_random + key);
  }
  return weights;
}

// The result, whose last dimension runs over the features of `value(row, key, feature)`.
Array weighted_values(const Shape& shape, const std::function<Values(const Shape& row)>& weights,
                      const std::function<double(const Shape& index, int64_t key)>& value) {
  Values row;
  return generate(shape, [&](const Shape& index) {
    if (index.back() == 0) row = weights(index);
    double sum = 0;
    for (size_t key = 0; key < row.size(); ++key) sum += row[key] * value(index, static_cast<int64_t>(key));
    return sum;
  });
}

// Over [batch, heads, tokens, features] or [heads, tokens, features]. x[3], if it is there, is added to the scores.
Array padded_reference(Ref x, const AttentionOptions& options) {
  const Shape& shape = x[0].shape;
  const size_t head = shape.size() - 3;
  const size_t token = head + 1;
  const int64_t keys = x[1].shape[token];
  const auto of_key = [&](const Shape& i, int64_t key) {
    return with(with(i, -3, i[head] / (shape[head] / x[1].shape[head])), -2, key);
  };
  const auto weights = [&](const Shape& i) {
    const int64_t batch = head == 0 ? 0 : i[0];
    return weights_of(
        {.position = i[token],
         .queries = shape[token],
         .keys = keys,
         .features = shape.back(),
         .first_random = ((batch * shape[token] + i[token]) * shape[head] + i[head]) * keys,
         .product = [&](int64_t key, int64_t f) { return x[0][with(i, -1, f)] * x[1][with(of_key(i, key), -1, f)]; },
         .bias = [&](int64_t key) { return x.size() > 3 ? x[3][with(i, -1, key)] : 0; }},
        options);
  };
  return weighted_values(with(shape, -1, x[2].shape.back()), weights,
                         [&](const Shape& i, int64_t key) { return x[2][of_key(i, key)]; });
}

// Over [tokens, heads, features].
Array packed_reference(Ref x, const Packing& queries, const Packing& keys, const AttentionOptions& options) {
  const Shape& shape = x[0].shape;
  const auto sequence_of = [&](const Shape& i) {
    return std::upper_bound(queries.offsets().begin(), queries.offsets().end(), i[0]) - queries.offsets().begin() - 1;
  };
  const auto of_key = [&](const Shape& i, int64_t key) {
    return Shape{keys.offsets()[sequence_of(i)] + key, i[1] / (shape[1] / x[1].shape[1]), i[2]};
  };
  const auto weights = [&](const Shape& i) {
    const int64_t sequence = sequence_of(i);
    return weights_of(
        {.position = i[0] - queries.offsets()[sequence],
         .queries = queries.length(sequence),
         .keys = keys.length(sequence),
         .features = shape.back(),
         .first_random = (i[0] * shape[1] + i[1]) * keys.max_length(),
         .product = [&](int64_t key, int64_t f) { return x[0][with(i, -1, f)] * x[1][with(of_key(i, key), -1, f)]; },
         .bias = [](int64_t /*key*/) { return 0.0; }},
        options);
  };
  return weighted_values(with(shape, -1, x[2].shape.back()), weights,
                         [&](const Shape& i, int64_t key) { return x[2][of_key(i, key)]; });
}

Row attention_row(const std::string& name, const Call& call, const Reference& reference,
                  const std::vector<Sample>& samples) {
  return {name, call, reference, samples, Takes::kFloats, Gives::kSame, Autocast::kLowered, Derivatives::kFirst};
}

Row padded(const std::string& name, const AttentionOptions& options, const std::vector<Sample>& samples) {
  return attention_row(
      "attention" + name, CALL(attention(x[0], x[1], x[2], options)),
      [=](Ref x) { return padded_reference(x, options); }, samples);
}

// Two query heads share each key head.
Row packed(const std::string& name, const Packing& queries, const Packing& keys, const AttentionOptions& options) {
  return attention_row("packed_attention" + name, CALL(packed_attention(x[0], x[1], x[2], queries, keys, options)),
                       [=](Ref x) { return packed_reference(x, queries, keys, options); },
                       {{any({queries.tokens(), 4, 8}), any({keys.tokens(), 2, 8}), any({keys.tokens(), 2, 8})},
                        {any({queries.tokens(), 1, 3}), any({keys.tokens(), 1, 3}), any({keys.tokens(), 1, 5})}});
}

Sample heads(const Shape& query, int64_t key_heads, int64_t keys, int64_t value_size) {
  const Shape key = with(with(query, -3, key_heads), -2, keys);
  return {any(query), any(key), any(with(key, -1, value_size))};
}

Sample masked(Sample sample, const Shape& shape) {
  sample.push_back(mask(shape));
  return sample;
}

// Token t turns its pair i by t + i / 8. The cosines and sines are exact in float32, so that all dtypes get the same.
double turn(int64_t token, int64_t pair, bool sine) {
  const double angle = static_cast<double>(token) + static_cast<double>(pair) / 8;
  return static_cast<float>(sine ? std::sin(angle) : std::cos(angle));
}

Tensor rotated(In x) {
  const Shape shape = {x[0].size(0), x[0].size(2) / 2};
  const auto table = [&](bool sine) {
    return tensor(generate(shape, [=](const Shape& at) { return turn(at[0], at[1], sine); }).values, x[0].device())
        .view(shape);
  };
  return rotary_embedding(x[0], table(false), table(true));
}

Array rotated_reference(Ref x) {
  const int64_t half = x[0].shape[2] / 2;
  return generate(x[0].shape, [&](const Shape& at) {
    const double partner = at[2] < half ? -x[0][with(at, 2, at[2] + half)] : x[0][with(at, 2, at[2] - half)];
    return x[0][at] * turn(at[0], at[2] % half, false) + partner * turn(at[0], at[2] % half, true);
  });
}

}  // namespace

Rows attention_rows() {
  const Sample square = heads({2, 2, 5, 8}, 2, 5, 8);
  const Sample wide = heads({1, 4, 3, 5}, 2, 19, 11);
  const Sample tall = heads({2, 7, 16}, 1, 3, 16);  // causal masks leave some of its queries no key
  const Sample tiled = heads({2, 2, 70, 16}, 1, 75, 16);
  const std::vector<Sample> with_masks = {masked(square, {2, 1, 5, 5}), masked(wide, {19}), masked(tall, {7, 1})};
  // Hides the keys where x[3] is false.
  const auto hiding = [](const AttentionOptions& options) {
    return [=](std::vector<Array> x) {
      x[3] = pointwise({x[3]}, [&](const Values& v) { return v[0] != 0 ? 0 : kHidden; });
      return padded_reference(x, options);
    };
  };
  const auto scores = [](In x) { return full_like(x[3], 1.5, x[0].dtype()).masked_fill(x[3], -0.25); };
  const auto added = [](std::vector<Array> x) {
    x[3] = pointwise({x[3]}, [](const Values& v) { return v[0] != 0 ? -0.25 : 1.5; });
    return padded_reference(x, {});
  };
  const Packing some({3, 0, 1, 10, 2});
  const Packing others({5, 2, 17, 4, 0});
  const Packing many(std::vector<int64_t>(16, 9));
  return {
      padded("", {},
             {square, wide, tall, tiled, heads({0, 2, 3, 4}, 2, 3, 4), heads({2, 0, 4}, 2, 3, 4),
              heads({2, 3, 4}, 2, 0, 4)}),
      padded(" causal", {.causal = Causal::kTopLeft}, {square, wide, tall}),
      padded(" causal from the end", {.causal = Causal::kBottomRight, .scale = 0.3}, {square, wide, tall, tiled}),
      padded(" in a window", {.causal = Causal::kTopLeft, .window = 2}, {square, wide, tall}),
      padded(" in a window from the end", {.dropout = 0.25, .causal = Causal::kBottomRight, .window = 4},
             {square, wide, tall, tiled, heads({2, 1, 16}, 1, 21, 16)}),
      padded(" with dropout", {.dropout = 0.25}, {square, wide, tiled}),
      attention_row("attention with a bool mask", CALL(attention(x[0], x[1], x[2], {.mask = x[3]})), hiding({}),
                    with_masks),
      attention_row("attention with added scores", CALL(attention(x[0], x[1], x[2], {.mask = scores(x)})), added,
                    with_masks),
      attention_row("scaled_dot_product_attention",
                    CALL(scaled_dot_product_attention(x[0], x[1], x[2], x[3], 0.25, true, 0.3)),
                    hiding({.dropout = 0.25, .causal = Causal::kTopLeft, .scale = 0.3}), with_masks),
      {"rotary_embedding",
       rotated,
       rotated_reference,
       {{any({3, 2, 6})}, {any({0, 2, 4})}, {any({5, 1, 38})}, {any({67, 8, 64})}}},
      packed("", some, others, {}),
      packed(" causal", some, some, {.causal = Causal::kTopLeft}),
      packed(" causal from the end", some, others, {.causal = Causal::kBottomRight}),
      packed(" in a window", some, others, {.causal = Causal::kBottomRight, .window = 3}),
      packed(" with dropout", some, others, {.dropout = 0.25}),
      packed(" of many", many, many, {.dropout = 0.25, .causal = Causal::kTopLeft}),
  };
}

}  // namespace wick::test
