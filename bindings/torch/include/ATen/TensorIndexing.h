// The entries of Tensor::index(), which are wick's own.
#pragma once

#include "wick/slicing.h"

namespace at::indexing {

using wick::indexing::Ellipsis;
using wick::indexing::None;
using wick::indexing::Slice;
using TensorIndex = wick::indexing::Index;

}  // namespace at::indexing
