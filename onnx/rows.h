// Whether the rows of a batch can affect each other.
#pragma once

#include "onnx/graph.h"

namespace wick::onnx {

// True only if each row of each output is shown to depend on the same row of the inputs alone.
bool has_independent_rows(const Program& program);

}  // namespace wick::onnx
