// The end of a graph: its last layer, and the softmax after that.
#pragma once

#include <optional>

#include "onnx/training/editor.h"

namespace wick::onnx {

// What the first output was before a final Softmax, LogSoftmax or Sigmoid, and the axis of its classes if the graph
// shows it.
struct Logits {
  ValueId value = kNoValue;
  std::optional<int64_t> axis{};
};
Logits find_logits(Editor& editor);

// Makes parameters of the head's weight and bias, which with `classes` other than 0 are new ones.
void learn_head(Editor& editor, int64_t classes);

// Whether the weight of a MatMul, a Gemm or a Conv has the outputs along its first axis, and not along its second.
bool has_outputs_first(const Editor& editor, const Node& product);
// Whether a node is one of those three, and its weight a float constant that mixes all inputs into all outputs.
bool is_dense(const Editor& editor, const Node& node);

}  // namespace wick::onnx
