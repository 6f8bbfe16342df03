// Draws the autograd graph in Graphviz's language.
#include <unordered_map>

#include "runtime/autograd/graph.h"
#include "runtime/fail.h"
#include "runtime/quote.h"
#include "wick/autograd.h"

namespace wick::autograd {
namespace {

// Graphviz reads HTML's entities even in a plain label.
std::string label(std::string_view text) {
  std::string escaped;
  for (const char c : string_literal(text)) escaped += c == '&' ? "&amp;" : std::string(1, c);
  return "label=" + escaped;
}

std::string arrow(size_t from, std::string_view to, DType dtype, const Shape& sizes) {
  return concat("  n", from, " -> ", to, " [", label(concat(" ", dtype, " ", sizes)), "];\n");
}

}  // namespace

std::string to_dot(const Tensor& output, const std::vector<std::pair<std::string, Tensor>>& names) {
  if (!output.defined()) fail("to_dot", "the tensor is undefined");
  if (!output.requires_grad())
    fail("to_dot", "the tensor has no graph, as it depends on nothing that requires a gradient");
  std::unordered_map<const Node*, std::string> given;
  for (const auto& [name, tensor] : names) {
    if (tensor.defined()) given.emplace(gradient_edge(tensor).node.get(), name);
  }

  std::vector<const Node*> nodes;  // in the order in which they are found
  std::unordered_map<const Node*, size_t> numbers;
  const auto number_of = [&](const Edge& edge) {
    const auto [entry, is_new] = numbers.emplace(edge.node.get(), nodes.size());
    if (is_new) nodes.push_back(edge.node.get());
    return entry->second;
  };

  std::string text = "digraph {\n  node [shape=box, fontname=Helvetica];\n  edge [fontname=Helvetica, fontsize=10];\n";
  text += "  output [shape=plaintext];\n";
  text += arrow(number_of(gradient_edge(output)), "output", output.dtype(), output.sizes());
  for (size_t i = 0; i < nodes.size(); ++i) {  // NOLINT(modernize-loop-convert): the list grows meanwhile
    const Node& node = *nodes[i];
    const auto name = given.find(&node);
    const std::string title = name == given.end() ? node.name
                              : node.is_leaf      ? name->second
                                                  : concat(name->second, " = ", node.name);
    text += concat("  n", i, " [", label(title), node.is_leaf ? R"(, style="filled,rounded", fillcolor=lightblue)" : "",
                   "];\n");
    for (const Node::Input& input : node.inputs) {
      if (input.edge.node) text += arrow(number_of(input.edge), concat("n", i), input.dtype, input.sizes);
    }
  }
  return text + "}\n";
}

}  // namespace wick::autograd
