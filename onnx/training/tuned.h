// Runs a program that has parameters, node by node.
#pragma once

#include <optional>
#include <vector>

#include "onnx/interpreter.h"
#include "onnx/training/editor.h"
#include "onnx/training/head.h"

namespace wick::onnx {

class Tuned {
 public:
  Tuned(Edited edited, const Logits& logits, Device device);

  const std::vector<TensorSpec>& outputs() const { return interpreter_.program().outputs; }
  const Edits& edits() const { return edits_; }
  std::optional<int64_t> class_axis() const { return class_axis_; }

  // As Interpreter::run(), with the logits as one more output. Under CheckpointedBlocks, it must outlive their graph.
  std::vector<Tensor> run(const std::vector<Tensor>& inputs) const;

 private:
  std::vector<Value> run_checkpointed(const Graph& stretch, std::vector<Value> inputs) const;

  Interpreter interpreter_;  // each node of its graph only holds a stretch of the nodes, as its subgraph
  Edits edits_;
  std::optional<int64_t> class_axis_;
  Device device_;
};

}  // namespace wick::onnx
