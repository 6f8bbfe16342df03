// Checks what a caller passes against what a graph declares.
#pragma once

#include <vector>

#include "wick/onnx/spec.h"
#include "wick/tensor.h"

namespace wick::onnx {

// The tensors in the order of `specs`. Throws if one is missing or has a name that the graph lacks.
std::vector<Tensor> in_order(const std::vector<TensorSpec>& specs, const NamedTensors& inputs);

// Throws unless each has its spec's type and shape. It allocates nothing.
void check_inputs(const std::vector<TensorSpec>& specs, const std::vector<Tensor>& inputs);

}  // namespace wick::onnx
