// The summary of a program.
#pragma once

#include "onnx/graph.h"
#include "wick/onnx/summary.h"

namespace wick::onnx {

// After prepare().
Summary summary_of(const Program& program);

}  // namespace wick::onnx
