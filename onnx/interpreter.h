// Runs a program node by node, and lets go of each value after its last use.
#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "onnx/operator.h"

namespace wick::onnx {

class Interpreter {
 public:
  // Reads the weights that nodes take. `bound` tensors stand in for weights, or for values that no node makes. They are
  // handles, so a run sees what an optimizer has written to them.
  Interpreter(Program program, Device device, const std::map<ValueId, Tensor>& bound = {});
  Interpreter(const Interpreter&) = delete;
  Interpreter& operator=(const Interpreter&) = delete;

  const Program& program() const { return program_; }

  // Takes the graph's inputs, which have been checked. The results may be views of inputs, of weights or of each other.
  // Threads may call it at once.
  std::vector<Tensor> run(const std::vector<Tensor>& inputs) const;

 private:
  friend class Frame;

  struct Notes {
    std::string label;              // for the profiler
    std::vector<ValueId> expiring;  // what nobody reads after the node
  };

  void find_last_uses(const Graph& graph);

  Program program_;
  Device device_;
  std::vector<Value> constants_;  // by id
  std::unordered_map<const Node*, Notes> notes_;
};

// The values of one run.
class Frame {
 public:
  explicit Frame(const Interpreter& interpreter) : interpreter_(interpreter), values_(interpreter.constants_.size()) {}

  Device device() const { return interpreter_.device_; }
  const Value& get(ValueId id) const;
  void set(ValueId id, Value value) { values_[id] = std::move(value); }
  std::vector<Value> run(const Graph& graph, std::vector<Value> inputs);

 private:
  const Interpreter& interpreter_;
  std::vector<Value> values_;
};

}  // namespace wick::onnx
