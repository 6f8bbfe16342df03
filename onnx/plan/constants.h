// The values that depend on no input. A small one is computed at once. A large one is computed when it is read, so that
// a layer that packs it holds the only copy.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "onnx/graph.h"

namespace wick::onnx {

struct Constant {
  DType dtype;
  Shape shape;
  std::function<Tensor()> read;  // gives values on the CPU, which others may share

  int64_t bytes() const { return shape.numel() * element_size(dtype); }
};

class Constants {
 public:
  explicit Constants(Program& program);

  std::optional<Constant> find(ValueId id) const;

  // Makes constants of a node's results, if its inputs are constants and the work is bounded. Says whether all have
  // become weights, so that the node can go.
  bool fold(const Node& node);

  // Counts the readers of each value, after folding and before is_shared() is asked.
  void count_readers();
  // Whether it is large and has several readers, so that none of them should keep a copy of its own.
  bool is_shared(ValueId id) const { return id < std::ssize(shared_) && shared_[id]; }

  // Makes a weight of a large constant that a node reads in each run, unless that takes more memory than its inputs do.
  void settle(ValueId id);

 private:
  // A result of a node that is still in the graph.
  struct Deferred {
    Constant value;
    std::vector<ValueId> inputs;
    int64_t stored = 0;  // the bytes of the weights that it comes from
    int64_t work = 0;    // the bytes that reading it touches
    int depth = 0;
  };

  Program& program_;
  std::map<ValueId, Deferred> deferred_;
  std::vector<ValueId> order_;  // of `deferred_`, each after its inputs
  std::vector<bool> shared_;
  int64_t work_left_;
};

}  // namespace wick::onnx
