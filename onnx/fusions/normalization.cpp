// Layer and RMS norms that a file spells out: d / sqrt(mean(d^2) + epsilon) * weight + bias, where d is x - mean(x) or
// x.
#include <algorithm>

#include "onnx/fusions/fusions.h"
#include "onnx/plan/rewriter.h"

namespace wick::onnx {
namespace {

struct Norm {
  std::vector<int64_t> axes;
  bool is_centred = false;
  double epsilon = 0;
  size_t least_rank = 0;

  Tensor operator()(Call& c) const;
};

// A weight or a bias in the shape of the normalized dimensions, if it varies along just those.
std::optional<Tensor> fit_parameter(const Tensor& parameter, const Shape& sizes, int64_t first, int64_t count) {
  if (!parameter.defined()) return parameter;
  Shape wanted = sizes;
  for (int64_t d = 0; d < std::ssize(sizes); ++d) wanted[d] = d < first || d >= first + count ? 1 : sizes[d];
  if (!expands_to(parameter.sizes(), wanted) || parameter.numel() != wanted.numel()) return {};
  return parameter.reshape(sizes.slice(first, count));
}

Tensor Norm::operator()(Call& c) const {
  const Tensor x = c[0];
  const int64_t rank = x.dim();
  if (x.dtype() != kFloat32 || x.numel() == 0 || x.sizes().size() < least_rank) return {};
  Shape sorted = axes;
  for (int64_t& axis : sorted) axis += axis < 0 ? rank : 0;
  std::sort(sorted.begin(), sorted.end());
  const int64_t first = sorted[0];
  const int64_t count = std::ssize(sorted);
  if (first < 0 || first > rank - count) return {};
  for (int64_t i = 0; i < count; ++i) {
    if (sorted[i] != first + i) return {};
  }
  const std::optional<Tensor> weight = fit_parameter(c[1], x.sizes(), first, count);
  const std::optional<Tensor> bias = fit_parameter(c[2], x.sizes(), first, count);
  if (!weight || !bias) return {};

  // The normalized dimensions go last, which for the channels of a channels-last image copies nothing.
  Shape there, back;
  for (int64_t d = 0; d < rank; ++d) {
    there.push_back(d < first ? d : d < rank - count ? d + count : d - (rank - count) + first);
    back.push_back(d < first ? d : d < first + count ? d - first + rank - count : d - count);
  }
  const Tensor rows = x.permute(there);
  const Shape shape = x.sizes().slice(first, count);
  const Tensor y =
      is_centred ? layer_norm(rows, shape, *weight, *bias, epsilon) : rms_norm(rows, shape, *weight, epsilon);
  return y.permute(back);
}

// The axes of a ReduceMean that keeps them.
std::optional<std::vector<int64_t>> axes_of(const Rewriter& graph, const Node& mean) {
  Setup setup = graph.attributes(mean);
  const auto axes = setup.has_input(1) ? graph.integers(mean.inputs[1]) : setup.integers("axes");
  const bool fits = axes && !axes->empty() && axes->size() <= kMaxDims && setup.integer("keepdims", 1) == 1;
  return fits ? axes : std::nullopt;
}

// Adds the nodes that divide `d` by the root of `variance` + epsilon.
bool take_division(const Rewriter& graph, ValueId d, Pattern& pattern, double& epsilon) {
  const auto take = [&](const char* type) {
    Node* node = graph.only_reader(pattern.result(), type);
    if (node != nullptr) pattern.nodes.insert(node);
    return node;
  };
  const ValueId variance = pattern.result();
  const Node* add = take("Add");
  const std::optional<double> number =
      add != nullptr ? graph.number(other_input(*add, variance), pattern) : std::nullopt;
  if (!number || !(*number > 0) || take("Sqrt") == nullptr) return false;
  epsilon = *number;
  if (const Node* div = take("Div")) {
    if (div->inputs[0] == d) return true;
    if (graph.number(div->inputs[0], pattern) != 1.0) return false;
  } else if (take("Reciprocal") == nullptr) {
    return false;
  }
  const Node* mul = take("Mul");
  return mul != nullptr && std::ranges::count(mul->inputs, d) == 1;
}

// Adds a node of this type whose other input is a constant, and gives that.
ValueId take_parameter(const Rewriter& graph, const char* type, Pattern& pattern) {
  Node* node = graph.only_reader(pattern.result(), type);
  const ValueId id = node != nullptr ? other_input(*node, pattern.result()) : kNoValue;
  const std::optional<Constant> value = graph.constant(id);
  if (!value || value->dtype != kFloat32 || value->shape.numel() == 1) return kNoValue;
  pattern.nodes.insert(node);
  return id;
}

}  // namespace

void fuse_norm(Rewriter& graph, Node& node) {
  const auto axes = axes_of(graph, node);
  Node* power = graph.producer(node.inputs[0], "Pow");
  Node* square = power != nullptr ? power : graph.producer(node.inputs[0], "Mul");
  if (!axes || square == nullptr) return;
  Pattern pattern{{square, &node}};
  ValueId x = square->inputs[0];
  if (power != nullptr ? graph.number(power->inputs[1], pattern) != 2.0 : square->inputs[1] != x) return;
  Norm norm{*axes};
  if (!take_division(graph, x, pattern, norm.epsilon) || !graph.is_closed(pattern)) return;

  Node* difference = graph.producer(x, "Sub");
  Node* mean = difference != nullptr ? graph.producer(difference->inputs[1], "ReduceMean") : nullptr;
  if (mean != nullptr && mean->inputs[0] == difference->inputs[0] && axes_of(graph, *mean) == axes) {
    Pattern centred = pattern;
    centred.nodes.insert({mean, difference});
    norm.is_centred = graph.is_closed(centred);
    if (norm.is_centred) pattern = centred;
    if (norm.is_centred) x = mean->inputs[0];
  }
  const ValueId weight = take_parameter(graph, "Mul", pattern);
  const ValueId bias = norm.is_centred ? take_parameter(graph, "Add", pattern) : kNoValue;
  norm.least_rank = pattern.least_rank;
  graph.fuse(pattern, node, norm.is_centred ? "FusedLayerNorm" : "FusedRmsNorm", {x, weight, bias}, norm);
}

}  // namespace wick::onnx
