// Walks over graphs.
#include "onnx/graph.h"

#include "runtime/fail.h"
#include "runtime/quote.h"

namespace wick::onnx {

ValueId Program::add_value(std::string name, std::optional<Weight> weight) {
  values.push_back({std::move(name), std::move(weight)});
  return static_cast<ValueId>(values.size() - 1);
}

void for_each_read(const Node& node, const std::function<void(ValueId)>& visit) {
  for (const ValueId id : node.inputs) {
    if (id != kNoValue) visit(id);
  }
  for (const Graph& graph : node.graphs) {
    for (const Node& inner : graph.nodes) for_each_read(inner, visit);
    for (const ValueId id : graph.outputs) visit(id);
  }
}

void for_each_node(const Graph& graph, const std::function<void(const Node&)>& visit) {
  for (const Node& node : graph.nodes) {
    visit(node);
    for (const Graph& inner : node.graphs) for_each_node(inner, visit);
  }
}

std::string describe(const Node& node) { return concat(printable(node.type), " node ", quote(node.name)); }

}  // namespace wick::onnx
