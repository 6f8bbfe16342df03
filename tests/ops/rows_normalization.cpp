// The rows of softmax, the normalizations and cross entropy.
#include <algorithm>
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

Array mean_over(const Array& x, const Shape& dims) {
  return reduce(x, dims, true, [](const Values& v) { return total(v) / static_cast<double>(v.size()); });
}

Array over_root_mean_square(const Array& x, const Shape& dims, double eps) {
  const Array squares = mean_over(pointwise({x}, [](const Values& v) { return v[0] * v[0]; }), dims);
  return pointwise({x, squares}, [eps](const Values& v) { return v[0] / std::sqrt(v[1] + eps); });
}

Array standardized(const Array& x, const Shape& dims, double eps) {
  return over_root_mean_square(pointwise({x, mean_over(x, dims)}, [](const Values& v) { return v[0] - v[1]; }), dims,
                               eps);
}

// One value for each channel, shaped to broadcast over `x`.
Array per_channel(Array values, const Array& x) {
  while (values.shape.size() + 1 < x.shape.size()) values.shape.push_back(1);
  return values;
}

// With a weight and a bias for each channel in x[1] and x[2].
Array scaled_by_channel(const Array& h, Ref x) {
  return pointwise({h, per_channel(x[1], h), per_channel(x[2], h)}, [](const Values& v) { return v[0] * v[1] + v[2]; });
}

// `weight` and `bias` are the positions of those arguments, or 0 where there is none.
Row layer_norm_row(const std::string& name, const Shape& dims, size_t weight, size_t bias, double eps,
                   const std::vector<Sample>& samples) {
  const auto call = [=](In x) {
    const Shape normalized = x[0].sizes().slice(x[0].dim() - dims.size());
    return layer_norm(x[0], normalized, weight != 0 ? x[weight] : Tensor(), bias != 0 ? x[bias] : Tensor(), eps);
  };
  const auto reference = [=](Ref x) {
    return pointwise({standardized(x[0], dims, eps), x[weight], x[bias]},
                     [&](const Values& v) { return v[0] * (weight != 0 ? v[1] : 1) + (bias != 0 ? v[2] : 0); });
  };
  return {.name = "layer_norm" + name,
          .call = call,
          .reference = reference,
          .samples = samples,
          .autocast = Autocast::kRaised,
          .derivatives = Derivatives::kFirst};
}

Row rms_norm_row(const std::string& name, const Shape& dims, double eps, const std::vector<Sample>& samples) {
  const auto reference = [=](Ref x) {
    return pointwise({over_root_mean_square(x[0], dims, eps), x.back()},
                     [&](const Values& v) { return x.size() > 1 ? v[0] * v[1] : v[0]; });
  };
  return {
      .name = "rms_norm" + name,
      .call = CALL(rms_norm(x[0], x[0].sizes().slice(x[0].dim() - dims.size()), x.size() > 1 ? x[1] : Tensor(), eps)),
      .reference = reference,
      .samples = samples,
      .autocast = Autocast::kRaised,
      .derivatives = Derivatives::kFirst};
}

// The samples are inputs of these shapes, each with a weight and a bias for its channels.
std::vector<Sample> with_parameters(const std::vector<Shape>& shapes) {
  std::vector<Sample> samples;
  samples.reserve(shapes.size());
  for (const Shape& shape : shapes) samples.push_back({any(shape), any(shape[1]), any(shape[1])});
  return samples;
}

Row group_norm_row() {
  const auto reference = [](Ref x) {
    const Array groups = {{x[0].shape[0], 2, x[0].shape.slice(1).numel() / 2}, x[0].values};
    return scaled_by_channel({x[0].shape, standardized(groups, 2, 1e-3).values}, x);
  };
  return {.name = "group_norm",
          .call = CALL(group_norm(x[0], 2, x[1], x[2], 1e-3)),
          .reference = reference,
          .samples = with_parameters({{2, 6, 3, 2}, {3, 10}, {0, 4, 3}, {3, 4, 2801}}),
          .autocast = Autocast::kRaised};
}

Row instance_norm_row() {
  const auto reference = [](Ref x) {
    const Array planes = {{x[0].shape[0], x[0].shape[1], x[0].shape.slice(2).numel()}, x[0].values};
    return scaled_by_channel({x[0].shape, standardized(planes, 2, 0.25).values}, x);
  };
  return {.name = "instance_norm",
          .call = CALL(instance_norm(x[0], x[1], x[2], {}, {}, true, 0.1, 0.25)),
          .reference = reference,
          .samples = with_parameters({{2, 3, 4, 5}, {3, 2, 7}}),
          .derivatives = Derivatives::kFirst};
}

Row normalize_row() {
  const auto reference = [](Ref x) {
    const Array squares = reduce(pointwise(x, [](const Values& v) { return v[0] * v[0]; }), 1, true, total);
    return pointwise({x[0], squares}, [](const Values& v) { return v[0] / std::sqrt(v[1]); });
  };
  return {.name = "normalize",
          .call = CALL(normalize(x[0], {})),
          .reference = reference,
          .samples = {{any({3, 11})}, {any({2, 5, 3})}, {any({0, 3})}},
          .autocast = Autocast::kRaised};
}

// Evaluation uses fixed running statistics. A fourth argument is the residual.
Row batch_norm_row(const std::string& name, bool training, Activation activation, MemoryFormat format,
                   const std::vector<Sample>& samples) {
  // Broadcast, the rows of [N, C] are equal, and then rounding errors are multiplied by 1 / sqrt(eps).
  static constexpr double kEps = 0.25;
  const auto call = [=](In x) {
    const TensorOptions wide = x[0].options().dtype(promote_types(x[0].dtype(), kFloat32));
    return batch_norm(x[0].contiguous(format), x[1], x[2], full(x[0].size(1), 0.5, wide), full(x[0].size(1), 2, wide),
                      training, 0.1, kEps, {.activation = activation, .residual = x.size() > 3 ? x[3] : Tensor()});
  };
  const auto reference = [=](Ref x) {
    Shape others = 0;
    for (int64_t d = 2; d < std::ssize(x[0].shape); ++d) others.push_back(d);
    const Array h = training ? standardized(x[0], others, kEps)
                             : pointwise({x[0]}, [](const Values& v) { return (v[0] - 0.5) / std::sqrt(2 + kEps); });
    return pointwise({scaled_by_channel(h, x), x[x.size() > 3 ? 3 : 0]}, [&](const Values& v) {
      return (activation == Activation::kRelu ? std::max(v[0], 0.0) : v[0]) + (x.size() > 3 ? v[1] : 0);
    });
  };
  return {.name = "batch_norm" + name,
          .call = call,
          .reference = reference,
          .samples = samples,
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
      rms_norm_row("", -1, 1e-5, {{any({2, 3, 37}), any({37})}, {any({0, 3}), any({3})}, {any(large()), any({257})}}),
      rms_norm_row(" of two dimensions, without a weight", {-2, -1}, 0.5, {{any({2, 3, 5})}}),
      group_norm_row(),
      instance_norm_row(),
      normalize_row(),
      batch_norm_row("", true, Activation::kNone, MemoryFormat::Contiguous,
                     with_parameters({{5, 11}, {2, 3, 5}, {2, 3, 3, 7}, {0, 3}, {3, 5, 2301}})),
      batch_norm_row(" with ReLU, channels last", true, Activation::kRelu, MemoryFormat::ChannelsLast,
                     with_parameters({{2, 8, 3, 2}, {2, 3, 5, 4}, {3, 12, 31, 33}})),
      batch_norm_row(" with ReLU and a residual", true, Activation::kRelu, MemoryFormat::ChannelsLast,
                     {{any({2, 9, 2, 3}), any({9}), any({9}), any({2, 9, 2, 3})}}),
      batch_norm_row(" in evaluation", false, Activation::kNone, MemoryFormat::Contiguous,
                     with_parameters({{1, 11}, {2, 3, 19}})),
      batch_norm_row(" in evaluation with ReLU", false, Activation::kRelu, MemoryFormat::ChannelsLast,
                     with_parameters({{2, 5, 3, 2}})),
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
