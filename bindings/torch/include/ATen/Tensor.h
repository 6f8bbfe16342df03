// at::Tensor, which is wick's own, and the types around it.
#pragma once

#include "c10/core/TensorOptions.h"
#include "c10/util/ArrayRef.h"
#include "c10/util/Exception.h"
#include "c10/util/Optional.h"
#include "wick/strict.h"
#include "wick/tensor.h"

// Names come from wick one by one, since a using-directive would make nn, optim and data ambiguous.
namespace at {

using namespace c10;
namespace strict = wick::strict;
using wick::Tensor;
using wick::TensorAccessor;
using TensorList = ArrayRef<Tensor>;

namespace Reduction {
/// How the losses of this namespace combine their terms.
enum Reduction { None, Mean, Sum };
}  // namespace Reduction

}  // namespace at
