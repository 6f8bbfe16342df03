// Turns kernel sizes, strides, padding and dilation into windows along an axis.
#include "runtime/ops/pool_windows.h"

namespace wick {

Shape spatial_sizes(const Op& op, const char* what, const Shape& sizes, size_t dims, int64_t least) {
  if (sizes.size() != 1 && sizes.size() != dims) {
    op.fail("expected one ", what, dims > 1 ? concat(" or ", dims) : "", ", got ", sizes);
  }
  Shape result;
  for (size_t d = 0; d < dims; ++d) {
    // The upper limit keeps sums and products of two sizes within 64 bits.
    const int64_t size = sizes[d % sizes.size()];
    if (size < least || size > INT32_MAX) op.fail("the ", what, " must be from ", least, " to 2^31 - 1, got ", sizes);
    result.push_back(size);
  }
  return result;
}

kernels::PoolAxis Sliding::axis(const Op& op, const Shape& image, size_t d) const {
  kernels::PoolAxis axis = {.size = image[d],
                            .kernel = spatial_sizes(op, "kernel size", kernel, image.size(), 1)[d],
                            .stride = spatial_sizes(op, "stride", stride.empty() ? kernel : stride, image.size(), 1)[d],
                            .padding = spatial_sizes(op, "padding", padding, image.size(), 0)[d],
                            .dilation = spatial_sizes(op, "dilation", dilation, image.size(), 1)[d]};
  const int64_t reach = (axis.kernel - 1) * axis.dilation + 1;
  const int64_t slack = axis.size + 2 * axis.padding - reach + (ceil_mode ? axis.stride - 1 : 0);
  if (slack < 0) {
    op.fail("a kernel of size ", kernel, " with dilation ", dilation, " does not fit in ", image, " with padding ",
            padding);
  }
  axis.windows = slack / axis.stride + 1;
  // A window may hang over the end, but must not start there.
  if (ceil_mode && (axis.windows - 1) * axis.stride >= axis.size + axis.padding) --axis.windows;
  return axis;
}

}  // namespace wick
