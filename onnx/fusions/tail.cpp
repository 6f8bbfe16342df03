// Follows a layer's result from reader to reader.
#include "onnx/fusions/tail.h"

#include <algorithm>
#include <cmath>

#include "onnx/fusions/activation.h"

namespace wick::onnx {
namespace {

constexpr int kMostSteps = 8;

bool are_finite(const std::vector<double>& values) {
  return std::ranges::all_of(values, [](double value) { return std::isfinite(static_cast<float>(value)); });
}

bool all_equal(const std::vector<double>& values, double to) {
  return std::ranges::all_of(values, [to](double value) { return value == to; });
}

Tensor as_floats(const std::vector<double>& values) { return tensor(std::vector<float>(values.begin(), values.end())); }

std::optional<std::vector<double>> finite_values(const Constant& constant, int64_t count) {
  if (constant.dtype != kFloat32) return {};
  const std::vector<float> stored = constant.read().to_vector<float>();
  std::vector<double> values(stored.begin(), stored.end());
  values.resize(count, stored[0]);
  return are_finite(values) ? std::optional(values) : std::nullopt;
}

}  // namespace

Tail::Tail(const Rewriter& graph, Node& layer, const Channels& channels)
    : pattern{{&layer}}, graph_(graph), channels_(channels), scale_(channels.count, 1), shift_(channels.count, 0) {}

std::optional<std::vector<double>> Tail::by_channel(ValueId id) {
  const std::optional<Constant> value = graph_.constant(id);
  if (!value) return {};
  const size_t rank = value->shape.size();
  const int64_t along = rank > channels_.from_end ? value->shape[rank - 1 - channels_.from_end] : 1;
  if (value->shape.numel() != along || (along != 1 && along != channels_.count)) return {};
  if (channels_.rank != 0 && rank > channels_.rank) return {};
  pattern.least_rank = std::max(pattern.least_rank, rank);
  return finite_values(*value, channels_.count);
}

std::optional<std::vector<double>> Tail::listed(ValueId id) const {
  const std::optional<Constant> value = graph_.constant(id);
  return value && value->shape == Shape(channels_.count) ? finite_values(*value, channels_.count) : std::nullopt;
}

void Tail::multiply(const std::vector<double>& factors) {
  for (size_t k = 0; k < scale_.size(); ++k) {
    scale_[k] *= factors[k];
    shift_[k] *= factors[k];
  }
}

void Tail::add(const std::vector<double>& terms, double factor) {
  for (size_t k = 0; k < shift_.size(); ++k) shift_[k] += factor * terms[k];
}

bool Tail::take_batch_norm(const Node& node) {
  Setup setup = graph_.attributes(node);
  if (channels_.rank != channels_.from_end + 2 || setup.integer("training_mode", 0) != 0) return false;
  auto factors = listed(node.inputs[1]);
  const auto bias = listed(node.inputs[2]);
  const auto mean = listed(node.inputs[3]);
  const auto variance = listed(node.inputs[4]);
  if (!factors || !bias || !mean || !variance) return false;
  const double epsilon = setup.real("epsilon", 1e-5F);
  for (size_t k = 0; k < scale_.size(); ++k) (*factors)[k] /= std::sqrt((*variance)[k] + epsilon);
  add(*mean, -1);
  multiply(*factors);
  add(*bias);
  return true;
}

bool Tail::take_arithmetic(const Node& node) {
  const std::string& type = node.type;
  const bool is_first = node.inputs[0] == pattern.result();
  if (type != "Add" && type != "Mul" && !(is_first && (type == "Sub" || type == "Div"))) return false;
  auto values = by_channel(other_input(node, pattern.result()));
  if (!values) return false;
  if (type == "Div") std::ranges::transform(*values, values->begin(), [](double value) { return 1 / value; });
  if (type == "Add" || type == "Sub") add(*values, type == "Add" ? 1 : -1);
  if (type == "Mul" || type == "Div") multiply(*values);
  return true;
}

void Tail::take_affine() {
  for (int step = 0; step < kMostSteps; ++step) {
    Node* node = graph_.only_reader(pattern.result());
    if (node == nullptr || node->inputs.empty()) return;
    const auto before = std::pair(scale_, shift_);
    if (!(node->type == "BatchNormalization" ? take_batch_norm(*node) : take_arithmetic(*node))) return;
    // An infinite factor on each weight would make NaN of a sum whose terms differ in sign.
    if (!are_finite(scale_) || !are_finite(shift_)) {
      std::tie(scale_, shift_) = before;
      return;
    }
    pattern.nodes.insert(node);
  }
}

bool Tail::take_activation() {
  const std::optional<FoundActivation> found = find_activation(graph_, pattern.result(), pattern);
  if (!found) return false;
  pattern = found->pattern;
  epilogue = found->epilogue;
  return true;
}

bool Tail::take_residual() {
  Node* add = graph_.only_reader(pattern.result(), "Add");
  if (add == nullptr || add->inputs[0] == add->inputs[1]) return false;
  residual = other_input(*add, pattern.result());
  pattern.nodes.insert(add);
  return true;
}

void Tail::take_epilogue() {
  if (take_activation()) {
    take_residual();
  } else if (take_residual() && take_activation()) {
    epilogue.residual_first = true;
  }
}

WeightReader Tail::reader(std::function<Tensor()> read) const {
  const Tensor factors = all_equal(scale_, 1) ? Tensor() : scale();
  return [read = std::move(read), factors, device = graph_.options().device] {
    const Tensor weight = read();
    if (!factors.defined()) return weight.to(device);
    Shape column = factors.sizes();
    while (column.size() < weight.sizes().size()) column.push_back(1);
    return (weight * factors.view(column)).to(device);
  };
}

Tensor Tail::scale() const { return as_floats(scale_); }

Tensor Tail::bias() const { return all_equal(shift_, 0) ? Tensor() : as_floats(shift_).to(graph_.options().device); }

std::optional<Tensor> fit_residual(const Tensor& residual, const Shape& result) {
  if (!residual.defined()) return residual;
  if (residual.dtype() != kFloat32 || !expands_to(residual.sizes(), result)) return {};
  return residual.sizes() == result ? residual : residual.expand(result);
}

}  // namespace wick::onnx
