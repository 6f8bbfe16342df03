// Keeps track of who makes and who reads each value while patterns are replaced.
#include "onnx/plan/rewriter.h"

#include <algorithm>
#include <mutex>

namespace wick::onnx {
namespace {

// A fallback reads a constant above this size only when it first runs, which in most models is never.
constexpr int64_t kLoadedBytes = 1024;

bool is_plain(const Node* node, std::string_view type) {
  return node != nullptr && node->op != nullptr && node->outputs.size() == 1 && node->outputs[0] != kNoValue &&
         (type.empty() || node->type == type);
}

Run read_once(Constant constant, Device device) {
  struct Cache {
    std::mutex mutex;
    Tensor values;
  };
  return [read = std::move(constant.read), device, cache = std::make_shared<Cache>()](Call& c) {
    const std::scoped_lock lock(cache->mutex);
    if (!cache->values.defined()) cache->values = read().to(device);
    c.set(cache->values);
  };
}

}  // namespace

Rewriter::Rewriter(Program& program, Graph& graph, const Constants& constants, const Options& options)
    : program_(program),
      constants_(constants),
      options_(options),
      outputs_(graph.outputs.begin(), graph.outputs.end()) {
  for (Node& node : graph.nodes) link(node);
}

void Rewriter::link(Node& node) {
  for_each_read(node, [&](ValueId id) { readers_[id].insert(&node); });
  for (const ValueId id : node.outputs) {
    if (id != kNoValue) producers_[id] = &node;
  }
}

Node* Rewriter::producer(ValueId id, std::string_view type) const {
  const auto found = producers_.find(id);
  return found != producers_.end() && (type.empty() || is_plain(found->second, type)) ? found->second : nullptr;
}

const std::set<Node*>& Rewriter::readers(ValueId id) const {
  static const std::set<Node*> none;
  const auto found = readers_.find(id);
  return found != readers_.end() ? found->second : none;
}

Node* Rewriter::only_reader(ValueId id, std::string_view type) const {
  const std::set<Node*>& all = readers(id);
  return all.size() == 1 && !outputs_.contains(id) && is_plain(*all.begin(), type) ? *all.begin() : nullptr;
}

bool Rewriter::is_closed(const Pattern& pattern) const {
  return std::ranges::all_of(pattern.nodes, [&](const Node* node) {
    if (!is_plain(node, {})) return false;
    const ValueId id = node->outputs[0];
    const auto is_inside = [&](Node* reader) { return pattern.nodes.contains(reader); };
    return node == *pattern.nodes.rbegin() || (!outputs_.contains(id) && std::ranges::all_of(readers(id), is_inside));
  });
}

std::optional<Constant> Rewriter::layer_weight(ValueId id) const {
  std::optional<Constant> value = constant(id);
  if (value && (value->dtype != kFloat32 || value->shape.numel() == 0 || constants_.is_shared(id))) value.reset();
  return value;
}

std::optional<double> Rewriter::number(ValueId id, Pattern& pattern) const {
  const std::optional<Constant> value = constant(id);
  if (!value || value->dtype != kFloat32 || value->shape.numel() != 1) return {};
  pattern.least_rank = std::max(pattern.least_rank, value->shape.size());
  return value->read().item<double>();
}

std::optional<std::vector<int64_t>> Rewriter::integers(ValueId id) const {
  const std::optional<Constant> value = constant(id);
  if (!value || value->dtype != kInt64 || value->shape.size() != 1 || value->shape[0] > 2 * int64_t{kMaxDims})
    return {};
  return value->read().to_vector<int64_t>();
}

// Leaves empty nodes in their places.
std::vector<Node> Rewriter::take(const Pattern& pattern) {
  std::vector<Node> nodes;
  for (Node* node : pattern.nodes) {
    for_each_read(*node, [&](ValueId id) { readers_[id].erase(node); });
    for (const ValueId id : node->outputs) producers_.erase(id);
    nodes.push_back(std::exchange(*node, {}));
  }
  return nodes;
}

Graph Rewriter::as_fallback(std::vector<Node> nodes, const std::vector<ValueId>& loaded) {
  Graph graph;
  graph.outputs = nodes.back().outputs = {program_.add_value({})};
  for (Node& node : nodes) {
    for (ValueId& id : node.inputs) {
      std::optional<Constant> value = constant(id);
      if (!value || value->bytes() <= kLoadedBytes || std::ranges::count(loaded, id) > 0) continue;
      Node& reader = graph.nodes.emplace_back();
      reader.name = program_.values[id].name;
      reader.type = "Constant";
      reader.outputs = {id = program_.add_value({})};
      reader.run = read_once(std::move(*value), options_.device);
    }
    graph.nodes.push_back(std::move(node));
  }
  return graph;
}

void Rewriter::fuse(const Pattern& pattern, const Node& anchor, const char* type, std::vector<ValueId> inputs,
                    Attempt attempt) {
  Node node;
  node.name = anchor.name;
  node.type = type;
  node.inputs = std::move(inputs);
  node.outputs = {pattern.result()};
  node.graphs.push_back(as_fallback(take(pattern), node.inputs));
  node.run = [attempt = std::move(attempt)](Call& c) {
    const Tensor result = attempt(c);
    c.set(result.defined() ? result : c.run(Subgraph{0}, {})[0]);
  };
  link(**pattern.nodes.rbegin() = std::move(node));
}

void Rewriter::replace(const Pattern& pattern, Node node) {
  node.outputs = {pattern.result()};
  take(pattern);
  link(**pattern.nodes.rbegin() = std::move(node));
}

bool expands_to(const Shape& from, const Shape& to) {
  return from.size() <= to.size() && std::equal(from.begin(), from.end(), to.end() - from.size(),
                                                [](int64_t a, int64_t b) { return a == 1 || a == b; });
}

}  // namespace wick::onnx
