// Puts nodes into an order in which they can run.
#pragma once

#include "onnx/graph.h"

namespace wick::onnx {

// Moves each node behind those whose results it reads, and otherwise keeps the order. Throws for a cycle.
void sort_nodes(Graph& graph);

}  // namespace wick::onnx
