// The rows of the losses and distances that are composed of other ops.
#include <cmath>

#include "tests/ops/table.h"

namespace wick::test {
namespace {

using LossCall = std::function<Tensor(In, Reduction)>;

Array combined(const Array& terms, Reduction reduction, double count) {
  if (reduction == Reduction::kNone) return terms;
  return {{}, {total(terms.values) / (reduction == Reduction::kMean ? count : 1)}};
}

// A row for each reduction of a loss whose arguments all have one shape.
void add_rows(Rows& rows, const std::string& name, const LossCall& call, const Reference& terms,
              const std::vector<Arg (*)(const Shape&)>& kinds = {any, any}) {
  const auto sample = [&](const Shape& shape) {
    Sample arguments;
    for (const auto kind : kinds) arguments.push_back(kind(shape));
    return arguments;
  };
  const auto add = [&](const std::string& how, Reduction reduction, const std::vector<Sample>& samples) {
    rows.push_back(
        {.name = name + how,
         .call = CALL(call(x, reduction)),
         .reference = [=](Ref x) { return combined(terms(x), reduction, static_cast<double>(x[0].values.size())); },
         .samples = samples,
         .autocast = Autocast::kRaised});
  };
  add("", Reduction::kMean, {sample({3, 11})});
  add(" summed", Reduction::kSum, {sample({}), sample({0, 3})});
  add(" unreduced", Reduction::kNone, {sample({2, 3, 5})});
}

// Log-probabilities from a positive argument, in its dtype.
Tensor negative(const Tensor& x) { return (x * -1).to(x.dtype()); }

double huber(double difference, double delta) {
  return std::abs(difference) < delta ? difference * difference / 2 : delta * (std::abs(difference) - delta / 2);
}

double binary(double p, double target, double positive_weight = 1) {
  return -positive_weight * target * std::log(p) - (1 - target) * std::log1p(-p);
}

// The loss of log-probabilities [N, C] against targets [N], with a weight for each class.
Array weighted_loss(const Array& logs, const Array& targets, const Array& weight, const CrossEntropyOptions& options) {
  const double share = options.label_smoothing / static_cast<double>(logs.shape[1]);
  double counted = 0;
  const Array terms = generate(targets.shape, [&](const Shape& i) {
    const auto target = static_cast<int64_t>(targets[i]);
    if (target == options.ignore_index) return 0.0;
    counted += weight[target];
    double loss = 0;
    for (int64_t c = 0; c < logs.shape[1]; ++c) {
      loss -= weight[c] * logs[{i[0], c}] * (share + (c == target ? 1 - options.label_smoothing : 0));
    }
    return loss;
  });
  return combined(terms, options.reduction, counted);
}

void add_class_rows(Rows& rows, const std::string& how, const CrossEntropyOptions& options) {
  const auto with_weight = [=](const Tensor& weight) {
    CrossEntropyOptions all = options;
    all.weight = weight;
    return all;
  };
  const std::vector<Sample> samples = {{any({9, 5}), indices({9}, 5), positive({5})}};
  rows.push_back({.name = "nll_loss" + how,
                  .call = CALL(nll_loss(x[0], x[1], with_weight(x[2]))),
                  .reference = [=](Ref x) { return weighted_loss(x[0], x[1], x[2], options); },
                  .samples = samples,
                  .autocast = Autocast::kRaised});
  rows.push_back({.name = "cross_entropy weighted" + how,
                  .call = CALL(cross_entropy(x[0], x[1], with_weight(x[2]))),
                  .reference = [=](Ref x) { return weighted_loss(log_probabilities(x[0], 1), x[1], x[2], options); },
                  .samples = samples,
                  .autocast = Autocast::kRaised});
}

// The sum of formula({a, b}) along the last dimension.
Array summed(const Array& a, const Array& b, const std::function<double(const Values&)>& formula) {
  return reduce(pointwise({a, b}, formula), -1, false, total);
}

Array distances(const Array& a, const Array& b) {
  const Array cubes = summed(a, b, [](const Values& x) { return std::pow(std::abs(x[0] - x[1] + 0.01), 3); });
  return pointwise({cubes}, [](const Values& x) { return std::cbrt(x[0]); });
}

Array cosines(Ref x) {
  const auto dot = [&](int i, int j) { return summed(x[i], x[j], [](const Values& v) { return v[0] * v[1]; }); };
  return pointwise({dot(0, 1), dot(0, 0), dot(1, 1)}, [](const Values& v) { return v[0] / std::sqrt(v[1] * v[2]); });
}

Array triplets(Ref x) {
  const Array terms =
      pointwise({distances(x[0], x[1]), distances(x[0], x[2]), distances(x[1], x[2])}, [](const Values& d) {
        return largest({d[0] - (d[2] < d[1] ? d[2] : d[1]) + 9, 0});
      });
  return combined(terms, Reduction::kSum, 1);
}

Array against_probabilities(Ref x) {
  const Array terms = pointwise({log_probabilities(x[0], 1), x[1], x[2]}, [&](const Values& v) {
    return -v[0] * (0.8 * v[1] / 4 + 0.2 / static_cast<double>(x[0].shape[1])) * v[2];
  });
  return combined(terms, Reduction::kMean, static_cast<double>(x[0].shape[0]));
}

void add_vector_rows(Rows& rows) {
  const auto add = [&](const char* name, const Call& call, const Reference& reference,
                       const std::vector<Sample>& samples) {
    rows.push_back(
        {.name = name, .call = call, .reference = reference, .samples = samples, .autocast = Autocast::kRaised});
  };
  const std::vector<Sample> pairs = {
      {any({3, 11}), any({3, 11})}, {any({2, 3, 5}), any({5})}, {any({0, 4}), any({0, 4})}};
  add("cosine_similarity", CALL(cosine_similarity(x[0], x[1], -1)), cosines, pairs);
  add(
      "pairwise_distance", CALL(pairwise_distance(x[0], x[1], 3, 0.01)), [](Ref x) { return distances(x[0], x[1]); },
      pairs);
  add("triplet_margin_loss", CALL(triplet_margin_loss(x[0], x[1], x[2], {9, 3, 0.01, true, Reduction::kSum})), triplets,
      {{any({3, 7}), any({3, 7}), any({3, 7})}});
  add("cross_entropy against probabilities",
      CALL(cross_entropy(x[0], x[1] / 4, {.label_smoothing = 0.2, .weight = x[2]})), against_probabilities,
      {{any({9, 5}), positive({9, 5}), positive({5})}});
}

}  // namespace

#define LOSS(...) [](In x, Reduction r) { return __VA_ARGS__; }

// A quarter of a positive argument is a probability, and exactly so in every dtype.
Rows loss_rows() {
  Rows rows;
  add_rows(rows, "mse_loss", LOSS(mse_loss(x[0], x[1], r)), FORMULA((x[0] - x[1]) * (x[0] - x[1])));
  add_rows(rows, "l1_loss", LOSS(l1_loss(x[0], x[1], r)), FORMULA(std::abs(x[0] - x[1])));
  add_rows(rows, "huber_loss", LOSS(huber_loss(x[0], x[1], r, 1.5)), FORMULA(huber(x[0] - x[1], 1.5)));
  add_rows(rows, "smooth_l1_loss", LOSS(smooth_l1_loss(x[0], x[1], r, 1.5)), FORMULA(huber(x[0] - x[1], 1.5) / 1.5));
  add_rows(rows, "kl_div", LOSS(kl_div(negative(x[0]), x[1], r)), FORMULA(x[1] * (std::log(x[1]) + x[0])),
           {positive, positive});
  add_rows(rows, "kl_div of logarithms", LOSS(kl_div(x[0], x[1], r, true)), FORMULA(std::exp(x[1]) * (x[1] - x[0])));
  add_rows(rows, "binary_cross_entropy", LOSS(binary_cross_entropy(x[0] / 4, x[1] / 4, x[2], r)),
           FORMULA(x[2] * binary(x[0] / 4, x[1] / 4)), {positive, positive, positive});
  add_rows(rows, "binary_cross_entropy_with_logits",
           LOSS(binary_cross_entropy_with_logits(x[0], x[1] / 4, x[2], x[3], r)),
           FORMULA(x[2] * binary(1 / (1 + std::exp(-x[0])), x[1] / 4, x[3])), {any, positive, positive, positive});
  add_class_rows(rows, "", {.ignore_index = 1});
  add_class_rows(rows, " smoothed and unreduced", {.reduction = Reduction::kNone, .label_smoothing = 0.2});
  add_vector_rows(rows);
  return rows;
}

}  // namespace wick::test
