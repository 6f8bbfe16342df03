// Cuts n nodes into sqrt(n) stretches, which is what activation checkpointing keeps the fewest values for.
#include "onnx/training/tuned.h"

#include <algorithm>
#include <cmath>

#include "runtime/autograd/recomputation.h"
#include "wick/autograd.h"
#include "wick/factories.h"

namespace wick::onnx {
namespace {

// A stretch takes what it reads of the earlier ones, and gives what later ones read. The last gives the outputs.
Program in_stretches(Program program, ValueId logits) {
  Graph& graph = program.graph;
  const auto length = static_cast<size_t>(std::sqrt(graph.nodes.size())) + 1;
  std::vector<Graph> stretches(graph.nodes.size() / length + 1);
  std::map<ValueId, Graph*> makers;
  for (const ValueId id : graph.inputs) makers[id] = nullptr;
  const auto pass = [&](ValueId id, Graph& to) {
    const auto maker = makers.find(id);
    if (maker == makers.end() || maker->second == &to) return;
    if (std::ranges::count(to.inputs, id) == 0) to.inputs.push_back(id);
    if (maker->second != nullptr && std::ranges::count(maker->second->outputs, id) == 0)
      maker->second->outputs.push_back(id);
  };
  for (size_t n = 0; n < graph.nodes.size(); ++n) {
    Graph& stretch = stretches[n / length];
    const Node& node = stretch.nodes.emplace_back(std::move(graph.nodes[n]));
    for_each_read(node, [&](ValueId id) { pass(id, stretch); });
    for (const ValueId id : node.outputs) makers[id] = &stretch;
  }
  Graph& last = stretches.back();
  last.outputs = graph.outputs;
  last.outputs.push_back(logits);
  for (const ValueId id : last.outputs) pass(id, last);

  graph.nodes.assign(stretches.size(), {});
  for (size_t s = 0; s < stretches.size(); ++s) graph.nodes[s].graphs.push_back(std::move(stretches[s]));
  return program;
}

}  // namespace

Tuned::Tuned(Edited edited, const Logits& logits, Device device)
    : interpreter_(in_stretches(std::move(edited.program), logits.value), device, edited.bound),
      edits_(std::move(edited.edits)),
      class_axis_(logits.axis),
      device_(device) {}

std::vector<Tensor> Tuned::run(const std::vector<Tensor>& inputs) const {
  const Graph& graph = interpreter_.program().graph;
  std::map<ValueId, Value> live;
  std::map<ValueId, const Node*> last_reader;
  for (size_t i = 0; i < inputs.size(); ++i) live[graph.inputs[i]] = inputs[i].to(device_);
  for (const Node& holder : graph.nodes) {
    for (const ValueId id : holder.graphs[0].inputs) last_reader[id] = &holder;
  }
  Frame frame(interpreter_);
  std::vector<Value> results;
  for (const Node& holder : graph.nodes) {
    const Graph& stretch = holder.graphs[0];
    std::vector<Value> taken;
    taken.reserve(stretch.inputs.size());
    for (const ValueId id : stretch.inputs)
      taken.push_back(last_reader[id] == &holder ? std::move(live[id]) : live[id]);
    results = checkpoints_blocks() ? run_checkpointed(stretch, std::move(taken)) : frame.run(stretch, std::move(taken));
    if (&holder == &graph.nodes.back()) break;
    for (size_t i = 0; i < results.size(); ++i) live[stretch.outputs[i]] = std::move(results[i]);
  }
  std::vector<Tensor> tensors;
  for (const Value& result : results) {
    if (!result.tensor.defined()) stop("output ", tensors.size(), " is no tensor");
    tensors.push_back(result.tensor.to(device_));
  }
  return tensors;
}

// checkpoint() records the graph as usual and only defers what that saves, so values may pass beside its one tensor.
std::vector<Value> Tuned::run_checkpointed(const Graph& stretch, std::vector<Value> inputs) const {
  const auto results = std::make_shared<std::vector<Value>>();
  const auto run = [this, &stretch, results, taken = std::move(inputs)](const Tensor& unused) {
    std::vector<Value> made = Frame(interpreter_).run(stretch, taken);
    if (!is_recomputing()) *results = std::move(made);
    return unused;
  };
  autograd::checkpoint(run, empty(0));
  return std::exchange(*results, {});
}

}  // namespace wick::onnx
