// The rows of softmax, layer norm and cross entropy.
#include <cmath>

#include "tests/ops/table.h"

namespace wick::test {
namespace {

void add_softmax_rows(Rows& rows, int64_t dim, const std::vector<Sample>& samples) {
  const std::string which = " along " + std::to_string(dim);
  const Reference exponential = FORMULA(std::exp(x[0]));
  rows.push_back({.name = "softmax" + which,
                  .call = CALL(softmax(x[0], dim)),
                  .reference = [=](Ref x) { return exponential({log_probabilities(x[0], dim)}); },
                  .samples = samples,
                  .autocast = Autocast::kRaised,
                  .spellings = {{"Tensor::softmax", CALL(x[0].softmax(dim))}}});
  rows.push_back({.name = "log_softmax" + which,
                  .call = CALL(log_softmax(x[0], dim)),
                  .reference = [=](Ref x) { return log_probabilities(x[0], dim); },
                  .samples = samples,
                  .autocast = Autocast::kRaised,
                  .spellings = {{"Tensor::log_softmax", CALL(x[0].log_softmax(dim))}}});
}

// `weight` and `bias` are the positions of those arguments, or 0 where there is none.
Row layer_norm_row(const std::string& name, const Shape& dims, size_t weight, size_t bias, double eps,
                   const std::vector<Sample>& samples) {
  const auto call = [=](In x) {
    const Shape normalized = x[0].sizes().slice(x[0].dim() - dims.size());
    return layer_norm(x[0], normalized, weight != 0 ? x[weight] : Tensor(), bias != 0 ? x[bias] : Tensor(), eps);
  };
  const auto reference = [=](Ref x) {
    const auto mean = [&](const Array& array) {
      return reduce(array, dims, true, [](const Values& v) { return total(v) / static_cast<double>(v.size()); });
    };
    const Array centred = pointwise({x[0], mean(x[0])}, [](const Values& v) { return v[0] - v[1]; });
    const Array variance = mean(pointwise({centred}, [](const Values& v) { return v[0] * v[0]; }));
    return pointwise({centred, variance, x[weight], x[bias]}, [&](const Values& v) {
      return v[0] / std::sqrt(v[1] + eps) * (weight != 0 ? v[2] : 1) + (bias != 0 ? v[3] : 0);
    });
  };
  return {.name = "layer_norm" + name,
          .call = call,
          .reference = reference,
          .samples = samples,
          .autocast = Autocast::kRaised,
          .derivatives = Derivatives::kFirst};
}

// (1 - smoothing) * -log p(target) + smoothing * mean(-log p), for each target that is not ignored.
Array cross_entropy_of(const Array& logits, const Array& targets, const CrossEntropyOptions& options) {
  const size_t dim = logits.shape.size() == 1 ? 0 : 1;
  const Array logs = log_probabilities(logits, static_cast<int64_t>(dim));
  double counted = 0;
  Array losses = generate(targets.shape, [&](Shape index) {
    const auto target = static_cast<int64_t>(targets[index]);
    if (target == options.ignore_index) return 0.0;
    ++counted;
    double loss = 0;
    const double share = options.label_smoothing / static_cast<double>(logits.shape[dim]);
    for (index.insert(dim, 0); index[dim] < logits.shape[dim]; ++index[dim]) {
      loss -= logs[index] * (share + (index[dim] == target ? 1 - options.label_smoothing : 0));
    }
    return loss;
  });
  if (options.reduction == Reduction::kNone) return losses;
  return {{}, {total(losses.values) / (options.reduction == Reduction::kMean ? counted : 1)}};
}

Row cross_entropy_row(const std::string& name, const CrossEntropyOptions& options) {
  std::vector<Sample> samples = {{any({5}), indices({}, 5)},
                                 {any({9, 3}), indices({9}, 3)},
                                 {any({3, 37}), indices({3}, 37)},
                                 {any({2, 3, 2, 4}), indices({2, 2, 4}, 3)},
                                 {any(large()), indices({131}, 257)}};
  if (options.reduction != Reduction::kMean) samples.push_back({any({0, 3}), indices({0}, 3)});
  return {.name = "cross_entropy" + name,
          .call = CALL(cross_entropy(x[0], x[1], options)),
          .reference = [=](Ref x) { return cross_entropy_of(x[0], x[1], options); },
          .samples = samples,
          .autocast = Autocast::kRaised,
          .derivatives = Derivatives::kFirst};
}

}  // namespace

Rows normalization_rows() {
  Rows rows = {
      layer_norm_row("", -1, 1, 2, 1e-5,
                     {{any({2, 3, 37}), any({37}), any({37})},
                      {any({0, 3}), any({3}), any({3})},
                      {any(large()), any({257}), any({257})}}),
      // Broadcast, a lone row is constant, and then rounding errors are multiplied by 1 / sqrt(eps).
      layer_norm_row(" of one row", -1, 1, 2, 0.5, {{any({5}), any({5}), any({5})}}),
      layer_norm_row(" of two dimensions", {-2, -1}, 1, 2, 0.5, {{any({2, 3, 5}), any({3, 5}), any({3, 5})}}),
      layer_norm_row(" without a bias", -1, 1, 0, 1e-5, {{any({3, 11}), any({11})}}),
      layer_norm_row(" without a weight", -1, 0, 1, 1e-5, {{any({3, 11}), any({11})}}),
      layer_norm_row(" without either", -1, 0, 0, 1e-5, {{any({3, 11})}, {any({3, 0})}}),
      cross_entropy_row("", {}),
      cross_entropy_row(" smoothed and ignoring", {.ignore_index = 1, .label_smoothing = 0.1}),
      cross_entropy_row(" summed", {.ignore_index = 0, .reduction = Reduction::kSum}),
      cross_entropy_row(" unreduced", {.ignore_index = 2, .reduction = Reduction::kNone, .label_smoothing = 0.3}),
  };
  add_softmax_rows(rows, -1,
                   {{any({1})}, {any({2, 3, 37})}, {any({0, 3})}, {any({3, 0})}, {any(large())}, {extreme({17, 3})}});
  add_softmax_rows(rows, 1, {{any({2, 3, 2})}, {any({2, 19, 3, 4})}});
  return rows;
}

}  // namespace wick::test
