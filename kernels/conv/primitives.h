// The loops that an instruction set supplies to the direct convolution. All the rest is shared.
#pragma once

#include <cstdint>

#include "kernels/conv/pass.h"
#include "kernels/gemm/gemm.h"

namespace wick::kernels {
namespace direct {

// A float32 matrix whose columns are cut into planes, each as wide as a vector.
struct Planes {
  float* data;
  int64_t row_stride;
  int64_t plane_stride;
};

// c = start + a b, where a(i, p) is the float at a + row_offsets[i] + depth_offsets[p]. With the offsets of windows in
// one table and those of taps in the other, that is a convolution or, with the two swapped, the weight's gradient.
struct Product {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t depth = 0;
  Planes a = {};
  const int64_t* row_offsets = nullptr;
  const int64_t* depth_offsets = nullptr;
  const float* b = nullptr;  // planes of [b_rows, plane] with no gaps, of whose rows the first `depth` count
  int64_t b_rows = 0;
  bool b_is_far = false;         // whether b, and the next product's b after it, have yet to reach the cache
  const float* start = nullptr;  // rows of whole planes; it may be c
  int64_t start_stride = 0;      // 0 for a bias
  Output c;
  const int64_t* c_rows = nullptr;  // the index in c at which each row starts
};

struct Primitives {
  int64_t plane;  // its width
  // Converts a matrix with any strides. Zeros fill up the last plane.
  void (*pack)(const Matrix& from, int64_t rows, int64_t columns, const Planes& to);
  void (*multiply)(const Product& product);
  // Row i of `from` becomes column i of `to`. Both are row-major, and the rows of `from` are whole planes.
  void (*transpose)(const float* from, int64_t from_stride, int64_t rows, int64_t columns, Output to,
                    int64_t to_stride);
  // Optional, for groups whose outputs would leave most of a plane empty: a whole pass, and a depthwise weight's
  // gradient.
  void (*narrow_pass)(const Context& context, const ConvArgs& args, const Pass& pass) = nullptr;
  void (*depthwise_gradient)(const Context& context, const ConvArgs& args, const Pass& pass) = nullptr;
};

}  // namespace direct

// clang-format off
WICK_SIMD_DECLARE(
  extern const direct::Primitives conv_primitives;
  void run_narrow_pass(const Context& context, const ConvArgs& args, const direct::Pass& pass);
  void sum_depthwise_gradient(const Context& context, const ConvArgs& args, const direct::Pass& pass);
)
namespace eigen { extern const direct::Primitives conv_primitives; }
// clang-format on

}  // namespace wick::kernels
