// Operators that pool windows.
#include "onnx/operators/row.h"

namespace wick::onnx {
namespace {

void global_average_pool(Call& c) {
  Shape axes;
  for (int64_t axis = 2; axis < c[0].dim(); ++axis) axes.push_back(axis);
  c.set(axes.empty() ? c[0] : mean(c[0], axes, true));
}

}  // namespace

WICK_ONNX_OPERATOR(GlobalAveragePool, 1, {1}, plain<global_average_pool>);

}  // namespace wick::onnx
