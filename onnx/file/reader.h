// Turns an ONNX file into a Program.
#pragma once

#include <memory>

#include "onnx/graph.h"

namespace wick::onnx {

// The newest version of ONNX's own operators that wick knows. A later one may have changed any of them.
inline constexpr int64_t kNewestOpset = 29;

// Throws for a file that is damaged or past a limit. What is only unsupported is listed in the result.
Program read_program(const std::shared_ptr<const Source>& source);

}  // namespace wick::onnx
