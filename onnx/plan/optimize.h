// Rewrites a program for inference.
#pragma once

#include "onnx/graph.h"
#include "wick/onnx/model.h"

namespace wick::onnx {

// Folds constants, and fuses nodes. The inputs and outputs stay, and the results are the same to rounding.
void optimize(Program& program, const Options& options);

}  // namespace wick::onnx
