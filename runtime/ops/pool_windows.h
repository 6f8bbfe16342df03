// Checks the sizes that place sliding windows, for pooling, unfold() and fold().
#pragma once

#include "kernels/pool/pool.h"
#include "runtime/op.h"

namespace wick {

// One size for each of `dims` spatial dimensions, from one for all or one for each. None may be below `least`.
Shape spatial_sizes(const Op& op, const char* what, const Shape& sizes, size_t dims, int64_t least);

// The arguments of an op with sliding windows, as its caller gave them.
struct Sliding {
  Shape kernel;
  Shape stride;
  Shape padding;
  Shape dilation = 1;
  bool ceil_mode = false;

  // The windows along dimension d of an image of the sizes `image`. There is at least one.
  kernels::PoolAxis axis(const Op& op, const Shape& image, size_t d) const;
};

}  // namespace wick
