// The loop over the nodes, and what a node sees of it.
#include "onnx/interpreter.h"

#include <algorithm>

#include "runtime/quote.h"
#include "runtime/recorder.h"
#include "wick/profiler.h"

namespace wick::onnx {
namespace {

// On a GPU, integer constants up to this size stay on the host, as they are nearly always shapes or axes.
constexpr int64_t kHostElements = 2 * int64_t{kMaxDims};

}  // namespace

Interpreter::Interpreter(Program program, Device device, const std::map<ValueId, Tensor>& bound)
    : program_(std::move(program)), device_(device), constants_(program_.values.size()) {
  for (const auto& [id, tensor] : bound) constants_[id] = tensor;
  const auto load = [&](ValueId id) {
    const std::optional<Weight>& weight = program_.values[id].weight;
    if (!weight || constants_[id].tensor.defined()) return;
    const bool stays = weight->dtype() == kInt64 && weight->shape().numel() <= kHostElements;
    constants_[id] = stays ? weight->read() : weight->read().to(device_);
  };
  for (const Node& node : program_.graph.nodes) for_each_read(node, load);
  std::ranges::for_each(program_.graph.outputs, load);
  find_last_uses(program_.graph);
}

// A graph drops only its own values: a loop's body reads the outer ones again.
void Interpreter::find_last_uses(const Graph& graph) {
  std::unordered_map<ValueId, const Node*> last;
  for (const ValueId id : graph.inputs) last[id] = nullptr;
  for (const Node& node : graph.nodes) {
    for_each_read(node, [&](ValueId id) {
      if (const auto own = last.find(id); own != last.end()) own->second = &node;
    });
    for (const ValueId id : node.outputs) last[id] = &node;
    const bool goes_by_result = node.name.empty() && !node.outputs.empty() && node.outputs[0] != kNoValue;
    notes_[&node].label = node.type + " " + (goes_by_result ? program_.values[node.outputs[0]].name : node.name);
    for (const Graph& inner : node.graphs) find_last_uses(inner);
  }
  last.erase(kNoValue);
  for (const ValueId id : graph.outputs) last.erase(id);
  for (const auto& [id, node] : last) {
    if (node != nullptr) notes_[node].expiring.push_back(id);
  }
}

std::vector<Tensor> Interpreter::run(const std::vector<Tensor>& inputs) const {
  std::vector<Value> values;
  values.reserve(inputs.size());
  for (const Tensor& input : inputs) values.emplace_back(input.to(device_));
  std::vector<Tensor> outputs;
  for (const Value& value : Frame(*this).run(program_.graph, std::move(values))) {
    if (!value.tensor.defined()) stop("the output ", quote(program_.outputs[outputs.size()].name), " is no tensor");
    outputs.push_back(value.tensor.to(device_));
  }
  return outputs;
}

const Value& Frame::get(ValueId id) const {
  const Value& constant = interpreter_.constants_[id];
  return constant.tensor.defined() ? constant : values_[id];
}

std::vector<Value> Frame::run(const Graph& graph, std::vector<Value> inputs) {
  for (size_t i = 0; i < graph.inputs.size(); ++i) set(graph.inputs[i], std::move(inputs[i]));
  for (const Node& node : graph.nodes) {
    const Interpreter::Notes& notes = interpreter_.notes_.at(&node);
    if (recorder != nullptr) recorder->enter(notes.label);
    try {
      const ProfileSpan span(notes.label);
      Call call(*this, node);
      node.run(call);
    } catch (const OutOfMemory&) {
      throw;
    } catch (const Error& error) {
      fail(describe(node), error.what());
    }
    for (const ValueId id : notes.expiring) set(id, {});
  }
  std::vector<Value> outputs;
  outputs.reserve(graph.outputs.size());
  for (const ValueId id : graph.outputs) outputs.push_back(get(id));
  for (const Node& node : graph.nodes) {
    for (const ValueId id : node.outputs) {
      if (id != kNoValue) set(id, {});
    }
  }
  return outputs;
}

Device Call::device() const {
  const Device model = frame_.device();
  const auto is_there = [&](ValueId id) {
    return id != kNoValue && frame_.get(id).tensor.defined() && frame_.get(id).tensor.is_cuda();
  };
  return !model.is_cuda() || node_.inputs.empty() || std::ranges::any_of(node_.inputs, is_there) ? model : Device();
}

const Value& Call::value(size_t i) const {
  if (!has(i)) stop("input ", i, " is left out");
  return frame_.get(node_.inputs[i]);
}

const Tensor& Call::where_it_lies(size_t i) const {
  const Tensor& tensor = value(i).tensor;
  if (!tensor.defined()) stop("input ", i, " is no tensor");
  return tensor;
}

Tensor Call::operator[](size_t i) const {
  if (!has(i)) return {};
  return frame_.device().is_cuda() ? where_it_lies(i).to(device()) : where_it_lies(i);
}

std::vector<Tensor> Call::tensors(size_t first) const {
  std::vector<Tensor> all;
  const Device place = device();
  for (size_t i = first; i < inputs(); ++i) all.push_back(where_it_lies(i).to(place));
  return all;
}

const std::vector<Tensor>& Call::sequence(size_t i) const {
  if (!value(i).sequence) stop("input ", i, " is no sequence");
  return *value(i).sequence;
}

std::vector<int64_t> Call::integers(size_t i) const {
  if (!has(i)) return {};
  const Tensor& tensor = where_it_lies(i);
  if (tensor.is_floating_point()) stop("input ", i, " must hold integers, not ", tensor.dtype());
  return tensor.to_vector<int64_t>();
}

std::vector<double> Call::reals(size_t i) const {
  return has(i) ? where_it_lies(i).to_vector<double>() : std::vector<double>();
}

Scalar Call::number(size_t i) const {
  const Tensor& tensor = where_it_lies(i);
  if (tensor.numel() != 1) stop("input ", i, " must be one number, not ", tensor.sizes());
  return tensor.item();
}

void Call::set(Value value, size_t i) {
  if (wants(i)) frame_.set(node_.outputs[i], std::move(value));
}

std::vector<Value> Call::run(Subgraph graph, std::vector<Value> inputs) {
  return frame_.run(node_.graphs[static_cast<size_t>(graph)], std::move(inputs));
}

}  // namespace wick::onnx
