// A model as wick holds it: nodes in the order in which they run, over values that are numbered across all subgraphs.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "onnx/file/source.h"
#include "wick/onnx/spec.h"

namespace wick::onnx {

struct Operator;
class Call;
struct Node;

// An index into Program::values.
using ValueId = int32_t;
// An optional input or output that is left out.
inline constexpr ValueId kNoValue = -1;

// A subgraph may read any value of the graphs around it.
struct Graph {
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  std::vector<Node> nodes;
  std::vector<std::optional<TensorSpec>> declared{};  // for each output of a subgraph, if the file gives its type
};

// An index into Node::graphs.
enum class Subgraph : uint8_t {};

// monostate stands for a kind of attribute that no operator of wick's takes.
using Attribute = std::variant<std::monostate, int64_t, float, std::string, Weight, Subgraph, std::vector<int64_t>,
                               std::vector<float>, std::vector<std::string>>;

// What a node does when it runs. Threads may call it at once.
using Run = std::function<void(Call&)>;

struct Node {
  std::string name;  // for messages and the profiler
  std::string type;  // such as "Conv", or "com.microsoft.Attention" outside ONNX's own domain
  int64_t opset = 0;
  std::vector<ValueId> inputs;
  std::vector<ValueId> outputs;
  std::map<std::string, Attribute, std::less<>> attributes;
  std::vector<Graph> graphs;
  int64_t place = -1;  // where its NodeProto starts in the model's file, unless it is from a function

  // Set by prepare(). A node that a plan has made may have a `run` alone.
  const Operator* op = nullptr;
  Run run;
};

struct ValueInfo {
  std::string name;              // as in the file, where different subgraphs may use the same
  std::optional<Weight> weight;  // for an initializer, or the result of a Constant node
};

// Functions are inlined, and Constant nodes have become weights. A copy shares only the values of its weights.
struct Program {
  std::shared_ptr<const Source> source;
  std::string producer;
  int64_t opset = 0;
  std::map<std::string, std::string> metadata;

  std::vector<ValueInfo> values;
  Graph graph;
  std::vector<TensorSpec> inputs;
  std::vector<TensorSpec> outputs;

  // What it needs and wick lacks, and how often. It runs only if this is empty.
  std::map<std::string, int64_t> unsupported;

  ValueId add_value(std::string name, std::optional<Weight> weight = {});
};

// Calls `visit` for each value that a node reads, as an input or anywhere in its subgraphs. That includes the
// subgraphs' own values, and a value may come more than once.
void for_each_read(const Node& node, const std::function<void(ValueId)>& visit);

// Calls `visit` for each node of a graph and of all below it.
void for_each_node(const Graph& graph, const std::function<void(const Node&)>& visit);

// As `Conv node "stem"`.
std::string describe(const Node& node);

}  // namespace wick::onnx
