// The table of all operators. Only a program that asks for it links them all.
#include "wick/onnx/operators.h"

namespace wick::onnx {

std::span<const Operator* const> all_operators() {
#define WICK_ONNX_ROW(name) &op::name,
  static constexpr const Operator* kAll[] = {WICK_ONNX_OPERATORS(WICK_ONNX_ROW)};
#undef WICK_ONNX_ROW
  return kAll;
}

}  // namespace wick::onnx
