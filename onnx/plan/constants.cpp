// Runs nodes on constants, within a budget that a file cannot stretch.
#include "onnx/plan/constants.h"

#include <algorithm>
#include <cmath>

#include "onnx/interpreter.h"
#include "onnx/node_type.h"
#include "wick/modes.h"

namespace wick::onnx {
namespace {

constexpr int64_t kSmallBytes = 16 << 10;   // a result of this size becomes a weight at once
constexpr int64_t kFreeBytes = 1 << 20;     // and one of this size may be larger than its inputs
constexpr int64_t kCopiedBytes = 8 << 20;   // what all further copies of one constant may take
constexpr int64_t kWorkBytes = 64 << 20;    // what folding may touch,
constexpr int64_t kWorkPerStoredByte = 16;  // and more for a larger model
constexpr int64_t kWorkPerNode = 1024;
constexpr int kDeepest = 8;

// These four kinds give no more elements than they take.
constexpr std::string_view kUnary[] = {"Abs",        "Ceil", "Clip",  "Cos",     "Exp",  "Floor", "Log",  "Neg", "Not",
                                       "Reciprocal", "Relu", "Round", "Sigmoid", "Sign", "Sin",   "Sqrt", "Tanh"};
constexpr std::string_view kConverting[] = {"Cast", "CastLike", "DequantizeLinear", "QuantizeLinear"};
constexpr std::string_view kMoving[] = {"Concat",  "Flatten",   "Reshape", "Slice",    "Split",
                                        "Squeeze", "Transpose", "Trilu",   "Unsqueeze"};
constexpr std::string_view kReducing[] = {"ReduceL2",   "ReduceMax", "ReduceMean", "ReduceMin",
                                          "ReduceProd", "ReduceSum", "Shape",      "Size"};

constexpr std::string_view kBroadcasting[] = {"Add",  "And",         "Div", "Equal", "Greater", "GreaterOrEqual",
                                              "Less", "LessOrEqual", "Max", "Min",   "Mod",     "Mul",
                                              "Or",   "Pow",         "Sub", "Where"};

using Inputs = std::vector<std::optional<Constant>>;

double count_of(const Constant& input) { return static_cast<double>(input.shape.numel()); }

// The elements of the shape that all of these broadcast to.
double broadcast_count(const std::vector<std::vector<double>>& shapes) {
  double count = 1;
  for (size_t back = 1; back <= kMaxDims; ++back) {
    double size = 1;
    for (const auto& shape : shapes) size = back <= shape.size() ? std::max(size, shape[shape.size() - back]) : size;
    count *= size;
  }
  return count;
}

// No fewer elements than the node gives, or infinity for an operator whose results or time have no simple bound.
double most_elements(const Node& node, const Inputs& inputs) {
  std::vector<std::vector<double>> shapes;
  double total = 0;
  for (const std::optional<Constant>& input : inputs) {
    if (!input) continue;
    shapes.emplace_back(input->shape.begin(), input->shape.end());
    total += broadcast_count({shapes.back()});  // an empty tensor's other sizes count, as a reduction keeps them
  }
  if (is_one_of(node, kUnary) || is_one_of(node, kConverting) || is_one_of(node, kMoving) || is_one_of(node, kReducing))
    return total;
  if (is_one_of(node, kBroadcasting)) return broadcast_count(shapes);
  if (node.type == "Gather") return broadcast_count({shapes[0]}) * count_of(*inputs[1]);
  if (!is_one_of(node, {"ConstantOfShape", "Expand", "Range"}) || count_of(*inputs.back()) > kMaxDims) return HUGE_VAL;
  const auto values = [&](size_t i) { return inputs[i]->read().to_vector<double>(); };
  if (node.type == "Range")
    return total == 3 && count_of(*inputs[0]) * count_of(*inputs[1]) * count_of(*inputs[2]) == 1
               ? std::abs((values(1)[0] - values(0)[0]) / values(2)[0]) + 1
               : HUGE_VAL;
  shapes.back() = values(inputs.size() - 1);
  return broadcast_count(shapes);
}

// The type and the shape of the result, for the operators that most often stand between a weight and its layer.
std::optional<Constant> foresee(Setup setup, const std::string& type, const Inputs& inputs) {
  const Constant& x = *inputs[0];
  if (type == "Cast") return Constant{setup.dtype("to"), x.shape, {}};
  if (type == "DequantizeLinear" && !setup.has("output_dtype")) return Constant{inputs[1]->dtype, x.shape, {}};
  const std::vector<int64_t> order = type == "Transpose" ? setup.integers("perm") : std::vector<int64_t>();
  if (x.shape.size() != 2 || order != std::vector<int64_t>{1, 0}) return {};
  return Constant{x.dtype, {x.shape[1], x.shape[0]}, {}};
}

// Runs a node as a program of its own, on the CPU.
std::vector<Tensor> evaluate(Node node, const Inputs& inputs) {
  const NoGradGuard no_grad;
  const AutocastGuard exact(kFloat32);
  Program program;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i]) node.inputs[i] = program.add_value({}, Weight(inputs[i]->read()));
  }
  for (ValueId& id : node.outputs) id = program.add_value({});
  program.graph.outputs = node.outputs;
  program.outputs.resize(node.outputs.size());
  program.graph.nodes.push_back(std::move(node));
  return Interpreter(std::move(program), Device()).run({});
}

// A view would keep all of its base alive.
Weight compact(const Tensor& values) { return Weight(values.clone(MemoryFormat::Contiguous)); }

}  // namespace

Constants::Constants(Program& program) : program_(program), work_left_(kWorkBytes) {
  for (const ValueInfo& value : program.values) {
    if (value.weight) work_left_ += kWorkPerStoredByte * value.weight->bytes();
  }
}

std::optional<Constant> Constants::find(ValueId id) const {
  if (id == kNoValue) return {};
  if (const std::optional<Weight>& weight = program_.values[id].weight) {
    return Constant{weight->dtype(), weight->shape(), [weight = *weight] { return weight.read(); }};
  }
  const auto found = deferred_.find(id);
  return found != deferred_.end() ? std::optional(found->second.value) : std::nullopt;
}

bool Constants::fold(const Node& node) {
  if (node.op == nullptr || node.op->is_random || node.inputs.empty() || node.inputs[0] == kNoValue) return false;
  if (std::ranges::count(node.outputs, kNoValue) > 0 || node.outputs.empty()) return false;
  Inputs inputs;
  Deferred result;
  for (const ValueId id : node.inputs) {
    inputs.push_back(find(id));
    if (id == kNoValue) continue;
    if (!inputs.back()) return false;
    const auto from = deferred_.find(id);
    const bool is_stored = from == deferred_.end();
    result.inputs.push_back(id);
    result.stored += is_stored ? inputs.back()->bytes() : from->second.stored;
    result.work += is_stored ? inputs.back()->bytes() : from->second.work;
    result.depth = std::max(result.depth, is_stored ? 1 : from->second.depth + 1);
    if (result.work > work_left_ || result.depth > kDeepest) return false;
  }
  const double elements = most_elements(node, inputs);
  // Negated, so that a NaN from Range is too large.
  if (!(elements <= static_cast<double>(std::max(kFreeBytes / 4, 2 * result.stored)))) return false;
  result.work += kWorkPerNode + static_cast<int64_t>(elements) * 4;
  work_left_ -= result.work;

  const auto recipe = std::make_shared<const std::pair<Node, Inputs>>(node, inputs);
  const auto defer = [&](size_t i, DType dtype, const Shape& shape) {
    result.value = {dtype, shape, [=] {
                      const Tensor values = evaluate(recipe->first, recipe->second)[i];
                      if (values.dtype() == dtype && values.sizes() == shape) return values;
                      fail(describe(recipe->first), "its result must be ", dtype, " ", shape);
                    }};
    deferred_.emplace(node.outputs[i], result);
    order_.push_back(node.outputs[i]);
  };
  if (const auto known = foresee(Setup(program_, node), node.type, inputs); known && known->bytes() > kSmallBytes) {
    defer(0, known->dtype, known->shape);
    return false;
  }
  std::vector<Tensor> values;
  try {
    values = evaluate(node, inputs);
  } catch (const OutOfMemory&) {
    throw;
  } catch (const Error&) {
    return false;  // it fails when it runs, which in a branch may be never
  }
  const bool are_small = std::ranges::all_of(values, [](const Tensor& x) { return x.nbytes() <= kSmallBytes; });
  for (size_t i = 0; i < values.size(); ++i) {
    if (are_small) program_.values[node.outputs[i]].weight = compact(values[i]);
    if (!are_small) defer(i, values[i].dtype(), values[i].sizes());
  }
  return are_small;
}

void Constants::count_readers() {
  std::vector<int64_t> readers(program_.values.size());
  for_each_node(program_.graph, [&](const Node& node) {
    // Each piece that is cut from a weight is a copy of that piece alone.
    if (node.type == "Slice" && !node.outputs.empty() && deferred_.contains(node.outputs[0])) return;
    for (const ValueId id : node.inputs) {
      if (id != kNoValue) ++readers[id];
    }
  });
  shared_.assign(readers.size(), false);
  for (ValueId id = 0; id < std::ssize(readers); ++id) {
    const std::optional<Constant> value = readers[id] > 1 ? find(id) : std::nullopt;
    shared_[id] = value && value->bytes() > kCopiedBytes / (readers[id] - 1);
  }
  for (const ValueId id : order_) {
    if (std::ranges::any_of(deferred_.at(id).inputs, [&](ValueId from) { return is_shared(from); })) shared_[id] = true;
  }
}

void Constants::settle(ValueId id) {
  const auto entry = deferred_.extract(id);
  if (!entry) return;
  const Deferred& deferred = entry.mapped();
  if (deferred.value.bytes() > std::max(kFreeBytes, deferred.stored) || deferred.work > work_left_) return;
  if (std::ranges::any_of(deferred.inputs, [&](ValueId from) { return is_shared(from); })) return;
  work_left_ -= deferred.work;
  try {
    program_.values[id].weight = compact(deferred.value.read());
  } catch (const OutOfMemory&) {
    throw;
  } catch (const Error&) {
    // Its node stays, and fails when it runs.
  }
}

}  // namespace wick::onnx
