// What a fusion sees of a graph, and how it replaces a pattern of nodes by one node.
#pragma once

#include <set>
#include <unordered_map>

#include "onnx/operator.h"
#include "onnx/plan/constants.h"
#include "wick/onnx/model.h"

namespace wick::onnx {

// Nodes of one graph, which sort into the order in which they run. The last gives the result.
struct Pattern {
  std::set<Node*> nodes;
  // The most dimensions that a constant in it has. A fused node's result has no fewer, as broadcasting would add them.
  size_t least_rank = 0;

  ValueId result() const { return (*nodes.rbegin())->outputs[0]; }
};

// A fused node's work. Shapes and types are not known until it runs, so it may decline them with an undefined tensor:
// the nodes that it has replaced then run instead.
using Attempt = std::function<Tensor(Call&)>;

class Rewriter {
 public:
  Rewriter(Program& program, Graph& graph, const Constants& constants, const Options& options);

  const Options& options() const { return options_; }
  Setup attributes(const Node& node) const { return {program_, node}; }

  // The node of this graph that makes a value, or null. With a type, it must be of that type and have one result.
  Node* producer(ValueId id, std::string_view type = {}) const;
  // The nodes that read it, themselves or in their subgraphs.
  const std::set<Node*>& readers(ValueId id) const;
  // Its one reader, if that has one result, is of the type if one is given, and the value is no output of the graph.
  Node* only_reader(ValueId id, std::string_view type = {}) const;
  // Whether nothing outside the pattern needs any of its values but the result.
  bool is_closed(const Pattern& pattern) const;

  std::optional<Constant> constant(ValueId id) const { return constants_.find(id); }
  // A float32 constant that is not empty, and of which a layer may keep its own copy.
  std::optional<Constant> layer_weight(ValueId id) const;
  // A float32 constant of one element, whose rank is noted in the pattern.
  std::optional<double> number(ValueId id, Pattern& pattern) const;
  // An int64 constant such as axes or pads.
  std::optional<std::vector<int64_t>> integers(ValueId id) const;
  ValueId add_weight(const Tensor& values) { return program_.add_value({}, Weight(values)); }

  // Puts a node of this type in the place of a closed pattern. It has the name of `anchor`.
  void fuse(const Pattern& pattern, const Node& anchor, const char* type, std::vector<ValueId> inputs, Attempt attempt);
  // The same for a node that does all that the pattern did, whatever its inputs are.
  void replace(const Pattern& pattern, Node node);

 private:
  void link(Node& node);
  std::vector<Node> take(const Pattern& pattern);
  Graph as_fallback(std::vector<Node> nodes, const std::vector<ValueId>& loaded);

  Program& program_;
  const Constants& constants_;
  const Options& options_;
  std::set<ValueId> outputs_;
  std::unordered_map<ValueId, Node*> producers_;
  std::unordered_map<ValueId, std::set<Node*>> readers_;
};

// A node's input, or kNoValue if it has fewer.
inline ValueId input_of(const Node& node, size_t i) { return i < node.inputs.size() ? node.inputs[i] : kNoValue; }

// Of a node's two inputs, the one that is not `id`. It is `id` if both are.
inline ValueId other_input(const Node& node, ValueId id) { return node.inputs[node.inputs[0] == id ? 1 : 0]; }

// Whether a tensor of the shape `from` can be expanded to `to`.
bool expands_to(const Shape& from, const Shape& to);

}  // namespace wick::onnx
