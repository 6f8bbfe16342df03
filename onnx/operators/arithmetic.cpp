// Operators that work element by element.
#include "onnx/operators/row.h"

namespace wick::onnx {

WICK_ONNX_OPERATOR(Add, 7, {2}, plain<[](Call& c) { c.set(c[0] + c[1]); }>);
WICK_ONNX_OPERATOR(Relu, 6, {1}, plain<[](Call& c) { c.set(relu(c[0])); }>);

}  // namespace wick::onnx
