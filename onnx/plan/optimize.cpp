// The passes over a program: simplify each graph, let each operator fuse what is around it, and drop what is left over.
#include "onnx/plan/optimize.h"

#include <algorithm>
#include <numeric>

#include "onnx/plan/rewriter.h"

namespace wick::onnx {
namespace {

// Folds constants, and drops the nodes that only pass a value on.
class Simplifier {
 public:
  Simplifier(const Program& program, Constants& constants) : constants_(constants), same_as_(program.values.size()) {
    std::iota(same_as_.begin(), same_as_.end(), 0);
  }

  void simplify(Graph& graph) {
    std::vector<Node> kept;
    take_nodes(graph, kept);
    graph.nodes = std::move(kept);
  }

 private:
  void rename(std::vector<ValueId>& ids) const {
    for (ValueId& id : ids) id = id == kNoValue ? id : same_as_[id];
  }

  std::optional<bool> truth(ValueId id) const {
    const std::optional<Constant> value = constants_.find(id);
    if (!value || value->dtype != kBool || value->shape.numel() != 1) return {};
    return value->read().item<bool>();
  }

  bool passes_on(const Node& node) const {
    if (node.type == "Identity") return true;
    if (node.type != "Dropout" || node.outputs.size() != 1) return false;
    return node.inputs.size() < 3 || truth(node.inputs[2]) == false;
  }

  void pass_on(const std::vector<ValueId>& from, const Node& node) {
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (node.outputs[i] != kNoValue) same_as_[node.outputs[i]] = from[i];
    }
  }

  void take_nodes(Graph& graph, std::vector<Node>& kept) {
    for (Node& node : graph.nodes) {
      rename(node.inputs);
      if (const std::optional<bool> taken = node.type == "If" ? truth(node.inputs[0]) : std::nullopt) {
        const auto index = std::get<Subgraph>(node.attributes.at(*taken ? "then_branch" : "else_branch"));
        Graph& branch = node.graphs[static_cast<size_t>(index)];
        take_nodes(branch, kept);
        pass_on(branch.outputs, node);
      } else if (passes_on(node)) {
        pass_on(node.inputs, node);
      } else if (!constants_.fold(node)) {
        for (Graph& inner : node.graphs) simplify(inner);
        kept.push_back(std::move(node));
      }
    }
    rename(graph.outputs);
  }

  Constants& constants_;
  std::vector<ValueId> same_as_;
};

// Drops the nodes that no output depends on, from the last to the first. Calls `reach` for each value that is needed,
// which may make a weight of it.
void drop_dead(const Program& program, Graph& graph, std::vector<bool>& needed,
               const std::function<void(ValueId)>& reach) {
  const auto need = [&](ValueId id) {
    if (id == kNoValue || needed[id]) return;
    needed[id] = true;
    reach(id);
  };
  std::ranges::for_each(graph.outputs, need);
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    const auto is_wanted = [&](ValueId id) { return id != kNoValue && needed[id] && !program.values[id].weight; };
    if (std::ranges::none_of(node->outputs, is_wanted)) node->run = nullptr;
    if (!node->run) continue;
    for (Graph& inner : node->graphs) drop_dead(program, inner, needed, reach);
    std::ranges::for_each(node->inputs, need);
  }
  std::erase_if(graph.nodes, [](const Node& node) { return !node.run; });
}

// The same for a program, which lets go of the weights that nothing reads too.
void drop_dead(Program& program, const std::function<void(ValueId)>& reach) {
  std::vector<bool> needed(program.values.size());
  drop_dead(program, program.graph, needed, reach);
  for (size_t id = 0; id < needed.size(); ++id) {
    if (!needed[id]) program.values[id].weight.reset();
  }
}

void fuse(Program& program, Graph& graph, const Constants& constants, const Options& options) {
  for (Node& node : graph.nodes) {
    for (Graph& inner : node.graphs) fuse(program, inner, constants, options);
  }
  Rewriter rewriter(program, graph, constants, options);
  for (Node& node : graph.nodes) {
    if (node.op != nullptr && node.op->fuse != nullptr && !node.outputs.empty()) node.op->fuse(rewriter, node);
  }
  std::erase_if(graph.nodes, [](const Node& node) { return !node.run; });
}

}  // namespace

void optimize(Program& program, const Options& options) {
  Constants constants(program);
  Simplifier(program, constants).simplify(program.graph);
  drop_dead(program, [](ValueId /*id*/) {});
  constants.count_readers();
  fuse(program, program.graph, constants, options);
  drop_dead(program, [&](ValueId id) { constants.settle(id); });
}

}  // namespace wick::onnx
