// The bounds that clamp() and clamp_() share.
#pragma once

#include <optional>

#include "runtime/op.h"

namespace wick {

// Checked bounds, with the widest in place of one that is missing, and the dtype of the result.
struct Bounds {
  Bounds(const Op& op, const Tensor& input, std::optional<Scalar> min, std::optional<Scalar> max);

  DType dtype;
  Scalar low;
  Scalar high;
};

}  // namespace wick
