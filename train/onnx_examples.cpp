// Checks a set against a model, and makes its batches whatever batch size the file was exported with.
#include "train/onnx_examples.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "runtime/autograd/recomputation.h"
#include "runtime/join.h"
#include "runtime/quote.h"
#include "wick/factories.h"
#include "wick/modes.h"

namespace wick::train {
namespace {

constexpr int64_t kStripBytes = 1 << 18;
constexpr int64_t kScoredAtOnce = 32;
constexpr int64_t kIgnoredLabel = -100;  // cross_entropy()'s

Shape without_ones(const Shape& shape) {
  Shape rest;
  for (const int64_t size : shape) {
    if (size != 1) rest.push_back(size);
  }
  return rest;
}

bool are_probabilities(const Tensor& values, int64_t axis) {
  constexpr double kRounding = 0.01;  // of a model in 16 bits
  const Tensor floats = values.to(kFloat32);
  return amin(floats).item<double>() >= 0 && amax(abs(sum(floats, axis) - 1)).item<double>() < kRounding;
}

}  // namespace

TensorSet TensorSet::of(const NamedTensors& tensors) {
  TensorSet set{.where = "the data", .read = [tensors](const std::string& name, int64_t first, int64_t count) {
                  const Tensor all = tensors.at(name).detach();
                  return (all.dim() == 0 ? all : all.narrow(0, first, count)).cpu();
                }};
  for (const auto& [name, values] : tensors) set.tensors[name] = {values.dtype(), values.sizes()};
  return set;
}

void for_each_strip(const TensorSet& set, const std::string& name, const std::function<void(const Tensor&)>& visit) {
  const auto& [dtype, shape] = set.tensors.at(name);
  if (shape.empty()) return visit(set.read(name, 0, 1));
  const int64_t rows = 1 + kStripBytes / std::max<int64_t>(shape.slice(1).numel() * element_size(dtype), 1);
  for (int64_t first = 0; first < shape[0]; first += rows)
    visit(set.read(name, first, std::min(rows, shape[0] - first)));
}

// Adam moves each weight by about the rate, so this keeps the length of a step the same however many there are.
double default_onnx_lr(const onnx::Model& model, onnx::Tune tune) {
  constexpr double kHighest = 1e-3;
  constexpr double kStepLength = 0.25;
  double weights = 0;
  for (const Tensor& parameter : model.parameters()) weights += static_cast<double>(parameter.numel());
  if (tune != onnx::Tune::kAll) return kHighest;
  return std::clamp(std::round(1e6 * kStepLength / std::sqrt(weights)) / 1e6, 1e-6, kHighest);
}

OnnxExamples::OnnxExamples(const onnx::Model& model, Loss loss, TensorSet set)
    : model_(model), loss_(loss), set_(std::move(set)) {
  const auto target = set_.tensors.find(kTarget);
  if (target == set_.tensors.end()) {
    refuse(
        "there is no tensor \"target\" with the right answers, only ",
        set_.tensors.empty() ? "an empty file" : join(set_.tensors, ", ", [](auto& one) { return quote(one.first); }));
  }
  const auto& [dtype, shape] = target->second;
  if (shape.empty() || shape.numel() == 0) refuse("\"target\" is ", shape, ", and so has no examples");
  size_ = shape[0];
  for (const onnx::TensorSpec& spec : model.inputs()) {
    feeds_.push_back(feed_of(spec));
    if (feeds_.back() == Feed::kBatch && spec.shape) fixed_batch_ = std::max(fixed_batch_, spec.shape->front().size);
  }
  most_ = std::ranges::count(feeds_, Feed::kOneExample) > 0 ? 1 : fixed_batch_;

  has_labels_ = loss == Loss::kCrossEntropy && !is_floating_point(dtype);
  if (loss == Loss::kMse && !is_floating_point(dtype)) refuse("for mse, \"target\" must hold floats, not ", dtype);
  check_values();
  const Tensor first = probe();
  if (!first.is_floating_point()) fail("fit", "the model's first output is ", first.dtype(), ", which has no gradient");
  if (loss == Loss::kCrossEntropy) {
    match_classes(first);
    check_targets();
  } else if (without_ones(first.sizes().slice(1)) != without_ones(shape.slice(1))) {
    refuse("\"target\" has ", shape.slice(1), " for each example, but the model gives ", first.sizes().slice(1));
  }
}

OnnxExamples::Feed OnnxExamples::feed_of(const onnx::TensorSpec& spec) const {
  if (spec.name == kTarget) fail("fit", "the model has an input \"target\", which is the name of the right answers");
  const auto found = set_.tensors.find(spec.name);
  if (found == set_.tensors.end()) {
    refuse("the model's input ", quote(spec.name), ", ", to_string(spec), ", is missing. There are only ",
           join(set_.tensors, ", ", [](auto& one) { return quote(one.first); }));
  }
  const auto& [dtype, shape] = found->second;
  const size_t rank = spec.shape ? spec.shape->size() : shape.size();
  const Feed feed = shape.empty() ? Feed::kWhole : shape.size() == rank + 1 ? Feed::kOneExample : Feed::kBatch;
  bool fits = dtype == spec.dtype && (feed == Feed::kOneExample || shape.size() == rank);
  for (size_t d = 1; fits && spec.shape && d < shape.size(); ++d) {
    const int64_t size = (*spec.shape)[feed == Feed::kOneExample ? d - 1 : d].size;
    fits = size < 0 || size == shape[d];
  }
  if (!fits) {
    refuse(quote(spec.name), " is ", dtype, " ", shape, ", but the model takes ", to_string(spec),
           dtype == spec.dtype ? ", with the examples along the first axis" : "");
  }
  if (!shape.empty() && shape[0] != size_)
    refuse(quote(spec.name), " has ", shape[0], " examples, but \"target\" has ", size_);
  return feed;
}

// An input may hold infinities, as a mask does.
void OnnxExamples::check_values() const {
  const auto check = [this](const std::string& name) {
    if (!is_floating_point(set_.tensors.at(name).dtype)) return;
    for_each_strip(set_, name, [&](const Tensor& values) {
      if (any(name == kTarget ? logical_not(isfinite(values)) : isnan(values)).item<bool>())
        refuse(quote(name), " holds NaN", name == kTarget ? " or an infinity" : "");
    });
  };
  check(kTarget);
  for (const onnx::TensorSpec& spec : model_.inputs()) check(spec.name);
}

// If the output's first axis is not that of the examples, as in a recurrent network's, they run one at a time.
Tensor OnnxExamples::probe() {
  const NoGradGuard no_grad;
  if (most_ == 0) {
    Tensor both = output({0, size_ - 1});
    if (both.dim() > 0 && both.size(0) == 2) return both;
    most_ = 1;
  }
  Tensor one = output({0});
  if (one.dim() == 0 || one.size(0) != 1)
    fail("fit", "the model's first output is ", one.sizes(), ", which has no row for each example");
  return one;
}

// One logit for each label says yes or no. With several axes it could also be one of several classes at a position.
void OnnxExamples::match_classes(const Tensor& output) {
  const Shape given = output.sizes().slice(1);
  const Shape wanted = set_.tensors.at(kTarget).shape.slice(1);
  is_binary_ =
      has_labels_ && without_ones(given) == without_ones(wanted) && (without_ones(given).size() < 2 || given[0] == 1);
  if (is_binary_) {
    classes_ = 2;
    return;
  }
  if (without_ones(given).empty() || given.numel() == 0)
    fail("fit", "the model gives ", given, " for each example, so cross-entropy needs the integer labels 0 and 1");
  const auto fits = [&](size_t axis) {
    Shape positions = given;
    positions.erase(axis);
    const Shape rest = without_ones(positions);
    return given[axis] > 1 &&
           (has_labels_ ? rest == without_ones(wanted) : rest.empty() && without_ones(wanted) == Shape(given[axis]));
  };
  size_t axis = 0;
  while (axis < given.size() && !fits(axis)) ++axis;
  if (axis == given.size()) {
    refuse("\"target\" is ", set_.tensors.at(kTarget).dtype, " ", set_.tensors.at(kTarget).shape,
           ", but the model gives ", given,
           " for each example. Cross-entropy takes integers, one for each row of classes, or floats that are the ",
           "probabilities of one such row");
  }
  class_axis_ = static_cast<int64_t>(axis) + 1;
  classes_ = given[axis];
  // A softmax may be spelt out in other operators, where logits() does not see it.
  gives_probabilities_ = are_probabilities(output, class_axis_);
}

void OnnxExamples::check_targets() const {
  const Shape wanted = set_.tensors.at(kTarget).shape.slice(1);
  int64_t first = 0, counted = 0;
  for_each_strip(set_, kTarget, [&](const Tensor& strip) {
    if (!has_labels_) {
      if (are_probabilities(strip.reshape({strip.size(0), -1}), 1)) return;
      refuse("\"target\" holds floats, but they are no probabilities that add up to 1 for each example");
    }
    for (const int64_t label : strip.to_vector<int64_t>()) {
      if (label != kIgnoredLabel && (label < 0 || label >= classes_)) {
        refuse("example ", first / wanted.numel(), " has the label ", label, ", but the model has the classes 0 to ",
               classes_ - 1, label < 0 ? "" : "; a new head can have more");
      }
      counted += label != kIgnoredLabel ? 1 : 0;
      ++first;
    }
  });
  if (has_labels_ && counted == 0) refuse("every label is ", kIgnoredLabel, ", which stands for none");
}

Tensor OnnxExamples::gather(const std::string& name, std::span<const int64_t> examples) const {
  const auto& [dtype, shape] = set_.tensors.at(name);
  Shape sizes = shape;
  sizes[0] = std::ssize(examples);
  Tensor rows = empty(sizes, dtype);
  for (int64_t i = 0; i < sizes[0]; ++i) rows.narrow(0, i, 1).copy_(set_.read(name, examples[i], 1));
  return rows;
}

// A batch that is too short for the graph is filled with repeats, whose results are dropped.
Tensor OnnxExamples::output(std::vector<int64_t> examples) const {
  const int64_t count = std::ssize(examples);
  examples.resize(std::max(count, fixed_batch_), examples.front());
  std::vector<Tensor> inputs;
  for (const Feed feed : feeds_) {
    const std::string& name = model_.inputs()[inputs.size()].name;
    inputs.push_back(feed == Feed::kBatch        ? gather(name, examples)
                     : feed == Feed::kOneExample ? set_.read(name, examples.front(), 1).squeeze(0)
                                                 : set_.read(name, 0, 1));
  }
  std::vector<Tensor> outputs;
  loss_ == Loss::kMse ? model_.run(inputs, outputs) : outputs.push_back(model_.logits(inputs));
  const Tensor& all = outputs.front();
  if (all.dim() > 0 && all.size(0) == std::ssize(examples)) return all.narrow(0, 0, count);
  return examples.size() == 1 ? all.unsqueeze(0) : all;
}

Tensor OnnxExamples::predictions(const std::vector<int64_t>& examples) const {
  const Tensor given = output(examples);
  const Tensor values = given.to(promote_types(given.dtype(), kFloat32));
  if (loss_ == Loss::kMse) return values.reshape({std::ssize(examples), -1});
  if (is_binary_) {
    const Tensor yes = values.reshape({std::ssize(examples), 1, -1});
    return cat({zeros_like(yes), yes}, 1);
  }
  const Tensor rows = values.movedim(class_axis_, 1).reshape({std::ssize(examples), classes_, -1});
  return gives_probabilities_ ? log(rows + std::numeric_limits<float>::min()) : rows;
}

Tensor OnnxExamples::targets(const std::vector<int64_t>& examples) const {
  const Tensor rows = gather(kTarget, examples).reshape({std::ssize(examples), -1});
  return has_labels_ ? rows.to(kInt64) : loss_ == Loss::kMse ? rows : rows.unsqueeze(2);
}

// The inputs are read only as their pass begins, so that a step holds those of one pass.
Batch OnnxExamples::load(const std::vector<int64_t>& examples, const bool& checkpointing) const {
  const Tensor answers = targets(examples);
  const int64_t count = has_labels_           ? sum(answers != kIgnoredLabel).item<int64_t>()
                        : loss_ == Loss::kMse ? answers.numel()
                                              : answers.size(0);
  return {count, [this, examples, answers, &checkpointing] {
            const CheckpointedBlocks blocks(checkpointing);
            const Tensor given = predictions(examples);
            if (!given.requires_grad()) fail("fit", "no gradient leads from the first output to a weight that learns");
            const Tensor wanted = has_labels_ ? answers.to(given.device()) : answers.to(given.options());
            return loss_ == Loss::kMse ? mse_loss(given, wanted, Reduction::kSum)
                                       : cross_entropy(given, wanted, {.reduction = Reduction::kSum});
          }};
}

double OnnxExamples::score(std::span<const int64_t> examples) const {
  const NoGradGuard no_grad;
  double total = 0, count = 0;
  for (int64_t at_once = pass_size(kScoredAtOnce); !examples.empty();) {
    const std::vector some(examples.begin(), examples.begin() + std::min(at_once, std::ssize(examples)));
    try {
      const Tensor given = predictions(some).cpu();
      const Tensor wanted = targets(some);
      const Tensor terms = loss_ == Loss::kMse ? mse_loss(given.to(kFloat64), wanted.to(kFloat64), Reduction::kNone)
                                               : argmax(given, 1) == (has_labels_ ? wanted : argmax(wanted, 1));
      const double counted =
          has_labels_ ? sum(wanted != kIgnoredLabel).item<double>() : static_cast<double>(terms.numel());
      total += sum(terms).item<double>();
      count += counted;
      examples = examples.subspan(some.size());
    } catch (const OutOfMemory&) {
      if (at_once == 1) throw;
      at_once /= 2;
    }
  }
  return total / std::max(count, 1.0);
}

}  // namespace wick::train
