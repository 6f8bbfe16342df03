// The ONNX operators that wick has. A program that lists those of its model, as in
// `Model::load(path, {&op::Conv, &op::Relu})`, links no others.
#pragma once

#include <span>

// clang-format off
#define WICK_ONNX_MATH_OPERATORS(X) \
  X(Add) X(Relu)

#define WICK_ONNX_TENSOR_OPERATORS(X) \
  X(Identity) X(If) X(Shape)

#define WICK_ONNX_LAYER_OPERATORS(X) \
  X(GlobalAveragePool)

#define WICK_ONNX_OPERATORS(X) WICK_ONNX_MATH_OPERATORS(X) WICK_ONNX_TENSOR_OPERATORS(X) WICK_ONNX_LAYER_OPERATORS(X)
// clang-format on

namespace wick::onnx {

struct Operator;

/// One constant for each operator, under ONNX's name.
namespace op {
#define WICK_ONNX_DECLARE(name) extern const Operator name;
WICK_ONNX_OPERATORS(WICK_ONNX_DECLARE)
#undef WICK_ONNX_DECLARE
}  // namespace op

/// All of them.
std::span<const Operator* const> all_operators();

}  // namespace wick::onnx
