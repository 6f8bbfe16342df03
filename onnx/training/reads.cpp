// A file does not say which constants were parameters, so this tells them by the operators that they reach.
#include "onnx/training/reads.h"

#include <algorithm>

#include "onnx/node_type.h"

namespace wick::onnx {
namespace {

// The inputs from `first` to `last` of an operator.
struct Inputs {
  std::string_view type;
  size_t first, last;
  Use use = Use::kWeight;
};

constexpr size_t kEnd = SIZE_MAX;

// Sub and Div are left out: they take the mean and the deviation of a normalization.
constexpr Inputs kUses[] = {
    {"Conv", 1, 2},
    {"ConvTranspose", 1, 2},
    {"CausalConvWithState", 1, 2},
    {"DeformConv", 1, 1},
    {"DeformConv", 3, 3},
    {"MatMul", 0, 1},
    {"Gemm", 0, 2},
    {"Einsum", 0, kEnd},
    {"Attention", 0, 2},
    {"Gather", 0, 0},
    {"PRelu", 1, 1},
    {"BatchNormalization", 1, 2},
    {"LayerNormalization", 1, 2},
    {"GroupNormalization", 1, 2},
    {"InstanceNormalization", 1, 2},
    {"RMSNormalization", 1, 1},
    {"RNN", 1, 3},
    {"GRU", 1, 3},
    {"LSTM", 1, 3},
    {"LSTM", 7, 7},
    {"Add", 0, 1, Use::kOperand},
    {"Sum", 0, kEnd, Use::kOperand},
    {"Mul", 0, 1, Use::kOperand},
    {"Conv", 0, 0, Use::kOperand},  // these two for a class token, which is joined to the data
    {"LayerNormalization", 0, 0, Use::kOperand},
    {"Shape", 0, 0, Use::kShapeOnly},
    {"Size", 0, 0, Use::kShapeOnly},
    {"CastLike", 1, 1, Use::kShapeOnly},
};

// Whether the results are that input, rearranged.
bool passes_on(const Node& node, size_t input) {
  return node.type == "Concat" ||
         (input == 0 && is_one_of(node, {"Identity", "Cast", "CastLike", "Transpose", "Reshape", "Flatten", "Squeeze",
                                         "Unsqueeze", "Slice", "Split", "Expand", "Tile", "Resize", "Dropout"}));
}

class Finder {
 public:
  explicit Finder(Program& program) : reads_(program.values.size()), products_(program.values.size()) {
    for_each_node(program.graph, [&](const Node& node) {
      if (!is_one_of(node, {"MatMul", "Gemm", "Conv", "ConvTranspose"})) return;
      for (const ValueId id : node.outputs) {
        if (id != kNoValue) products_[id] = true;
      }
    });
    visit(program.graph);
    for (std::vector<Read>& reads : reads_) std::ranges::reverse(reads);
  }

  Reads take() { return std::move(reads_); }

 private:
  // Backwards, so that the uses of a node's results are known.
  void visit(Graph& graph) {
    for (const ValueId id : graph.outputs) reads_[id].emplace_back();
    for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
      for (Graph& inner : node->graphs) visit(inner);
      for (size_t i = node->inputs.size(); i-- > 0;) {
        if (node->inputs[i] != kNoValue) reads_[node->inputs[i]].push_back({&*node, i, use_of(*node, i)});
      }
    }
  }

  Use use_of(const Node& node, size_t input) const {
    if (passes_on(node, input)) {
      Use least = Use::kShapeOnly;
      for (const ValueId id : node.outputs) {
        if (id == kNoValue) continue;
        for (const Read& read : reads_[id]) least = std::min(least, read.use);
      }
      return least;
    }
    if (node.type == "Add" && products_[node.inputs[1 - input]]) return Use::kBias;
    const auto* found = std::ranges::find_if(
        kUses, [&](const Inputs& row) { return row.type == node.type && row.first <= input && input <= row.last; });
    return found == std::end(kUses) ? Use::kSetting : found->use;
  }

  Reads reads_;
  std::vector<bool> products_;
};

}  // namespace

Reads find_reads(Program& program) { return Finder(program).take(); }

}  // namespace wick::onnx
