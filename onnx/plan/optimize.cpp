// Rewrites a program for inference.
#include "onnx/plan/optimize.h"

namespace wick::onnx {

void optimize(Program& /*program*/, const Options& /*options*/) {}

}  // namespace wick::onnx
