// What an operator is: a row with a function that reads a node's attributes once, and returns what to do in each run.
#pragma once

#include <initializer_list>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "onnx/graph.h"
#include "runtime/fail.h"
#include "wick/ops.h"

namespace wick::onnx {

class Setup;
class Rewriter;
class Frame;

// For an operator that takes or gives any number of values.
inline constexpr int kMany = 1 << 30;

// How many inputs and outputs a node may have. The first `required` inputs cannot be left out.
struct Arity {
  int required = 1;
  int inputs = required;
  int outputs = 1;
};

struct Operator {
  const char* type;
  int since;  // the first opset whose meaning it has
  Arity arity;
  Run (*prepare)(Setup& node);
  // Optional: replaces a pattern around such a node, for inference. It hangs on the row, so that a program links only
  // the fusions of the operators that it lists.
  void (*fuse)(Rewriter& graph, Node& node) = nullptr;
  bool is_random = false;  // whether the same inputs may give other results
};

// A node while its model is opened. An attribute that its operator does not ask for refuses the model.
class Setup {
 public:
  Setup(const Program& program, const Node& node) : program_(program), node_(node) {}

  int64_t opset() const { return node_.opset; }
  size_t inputs() const { return node_.inputs.size(); }
  size_t outputs() const { return node_.outputs.size(); }
  bool has_input(size_t i) const { return i < inputs() && node_.inputs[i] != kNoValue; }
  bool has_output(size_t i) const { return i < outputs() && node_.outputs[i] != kNoValue; }
  // The weight that an input is, or null. It is for checks: training may put other values in a weight's place.
  const Weight* weight(size_t i) const;
  // Whether it is one of the model's own inputs.
  bool is_fed(size_t i) const;

  bool has(std::string_view name) const { return node_.attributes.contains(name); }
  // Without a fallback, the attribute is required.
  int64_t integer(std::string_view name, std::optional<int64_t> fallback = {});
  bool flag(std::string_view name, bool fallback = false);
  float real(std::string_view name, std::optional<float> fallback = {});
  std::string text(std::string_view name, const char* fallback = nullptr);
  DType dtype(std::string_view name, std::optional<DType> fallback = {});
  // The position of the attribute's text among `choices`. The first is the default.
  int choice(std::string_view name, std::initializer_list<std::string_view> choices);
  // These are empty or undefined if the attribute is left out.
  std::vector<int64_t> integers(std::string_view name);
  std::vector<float> reals(std::string_view name);
  std::vector<std::string> texts(std::string_view name);
  Tensor tensor(std::string_view name);
  // Accepts an attribute that has no bearing on the result.
  void skip(std::string_view literal) { read_.insert(literal); }
  // A subgraph, which must take and give so many values. -1 allows any number.
  Subgraph graph(std::string_view name, int64_t inputs, int64_t outputs);
  const Graph& operator[](Subgraph graph) const { return node_.graphs[static_cast<size_t>(graph)]; }

  // Refuses the model. The parts go on from the operator's name: `refuse("with 4 spatial dimensions")`.
  template <class... Parts>
  [[noreturn, gnu::always_inline]] void refuse(const Parts&... parts) const {
    refuse_for(concat(parts...));
  }

  // Refuses the model if an attribute was not asked for.
  void check_all_read() const;

 private:
  template <class T>
  const T* find(std::string_view name, bool required);
  [[noreturn]] void refuse_for(const std::string& reason) const;

  const Program& program_;
  const Node& node_;
  std::set<std::string_view> read_;
};

// What flows along an edge: a tensor, a sequence of them, or neither for an optional value that is empty.
struct Value {
  Value() = default;
  Value(Tensor values) : tensor(std::move(values)) {}
  Value(std::vector<Tensor> values) : sequence(std::make_shared<std::vector<Tensor>>(std::move(values))) {}

  Tensor tensor;
  std::shared_ptr<const std::vector<Tensor>> sequence;
};

// One run of one node. Inputs may be weights or have other readers, so they are never written to. They may have any
// strides, and a result may be a view of one.
//
// On a GPU, shapes and what is computed from them alone stay on the host, so that reading them waits for nothing.
class Call {
 public:
  Call(Frame& frame, const Node& node) : frame_(frame), node_(node) {}

  size_t inputs() const { return node_.inputs.size(); }
  size_t outputs() const { return node_.outputs.size(); }
  bool has(size_t i) const { return i < inputs() && node_.inputs[i] != kNoValue; }
  bool wants(size_t i) const { return i < outputs() && node_.outputs[i] != kNoValue; }

  // Where the node runs: on the model's device if any input lies there, and else on the CPU.
  Device device() const;
  // An input on that device, or an undefined tensor if it is left out.
  Tensor operator[](size_t i) const;
  // The inputs from `first` on, none of which may be left out.
  std::vector<Tensor> tensors(size_t first = 0) const;
  const std::vector<Tensor>& sequence(size_t i) const;
  // An input of any kind, wherever it lies.
  const Value& value(size_t i) const;

  // The values of an input, on the host. A list is empty if the input is left out, and a number needs one element.
  std::vector<int64_t> integers(size_t i) const;
  std::vector<double> reals(size_t i) const;
  Scalar number(size_t i) const;

  // Sets a result, unless the node leaves it out.
  void set(Value value, size_t i = 0);

  std::vector<Value> run(Subgraph graph, std::vector<Value> inputs);

 private:
  const Tensor& where_it_lies(size_t i) const;

  Frame& frame_;
  const Node& node_;
};

// Stops a run. The message gets the node's name in front.
template <class... Parts>
[[noreturn, gnu::always_inline]] inline void stop(const Parts&... parts) {
  throw Error(concat(parts...));
}

// An axis, which may count from the end, as an index below `rank`.
int64_t axis_in(int64_t axis, int64_t rank);

// The `prepare` of an operator that has no attributes.
template <void (*Function)(Call&)>
Run plain(Setup& /*node*/) {
  return Function;
}

// Gives each node its operator and its `run`, and lists in Program::unsupported what that fails for.
void prepare(Program& program, std::span<const Operator* const> operators);

// Throws if anything is listed there.
void check_supported(const Program& program);

}  // namespace wick::onnx
