// The free functions of tensors. Those that wick has with LibTorch's signature are wick's own.
#pragma once

#include "ATen/Tensor.h"
#include "wick/ops.h"

namespace at {

using wick::cos;
using wick::relu;
using wick::sin;
using wick::zeros;

}  // namespace at
