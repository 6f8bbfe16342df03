// Finds an activation function, in one node or spelled out in many.
#pragma once

#include "onnx/plan/rewriter.h"
#include "wick/packed.h"

namespace wick::onnx {

struct FoundActivation {
  Pattern pattern;
  PackedEpilogue epilogue;
};

// The most nodes that compute `scale * activation(x) + shift` from x and float32 numbers alone. With the nodes of
// `before`, which may make x, they are a closed pattern.
std::optional<FoundActivation> find_activation(const Rewriter& graph, ValueId x, const Pattern& before);

}  // namespace wick::onnx
