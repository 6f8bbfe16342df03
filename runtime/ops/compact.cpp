// Makes and reads compact matrices. Their product is with the others, in matmul.cpp.
#include "runtime/ops/compact.h"

#include <array>

#include "kernels/gemm/gemm.h"
#include "wick/ops.h"

namespace wick {

using kernels::kQuantizedBlock;

namespace {

Tensor in_blocks(const Tensor& x) { return x.unflatten(-1, {x.size(-1) / kQuantizedBlock, kQuantizedBlock}); }

// The values may have any leading dimensions.
Tensor as_floats(const Tensor& values, const Tensor& scales) {
  const Tensor floats = values.to(kFloat32);
  if (scales.defined()) in_blocks(floats).mul_(scales.unsqueeze(-1));
  return floats;
}

}  // namespace

void check_compact(const Op& op, const CompactMatrix& matrix) {
  const auto& [values, scales] = matrix;
  op.check(values);
  if (values.dim() != 2) op.fail("the weight must be a matrix, got ", values.sizes());
  if (should_record(std::array{values, scales})) op.fail("a compact matrix has no gradient, so it must be frozen");
  if (!scales.defined()) {
    if (!kernels::fits_float32(values.dtype())) op.fail("a matrix without scales cannot be ", values.dtype());
    return;
  }
  op.check(scales);
  if (values.dtype() != kInt8 || scales.dtype() != kFloat32 || !values.is_contiguous() || !scales.is_contiguous() ||
      scales.sizes() != Shape{values.size(0), values.size(1) / kQuantizedBlock} ||
      values.size(1) % kQuantizedBlock != 0) {
    op.fail("the ", values.dtype(), " values ", values.sizes(), " and ", scales.dtype(), " scales ", scales.sizes(),
            " are not as compact() makes them");
  }
}

CompactMatrix compact(const Tensor& matrix, DType dtype) {
  const Op op("compact", matrix);
  op.check_floating(matrix);
  if (matrix.dim() != 2) op.fail("expected a matrix, got ", matrix.sizes());
  if (dtype == matrix.dtype() && kernels::fits_float32(dtype)) return {matrix.detach()};
  if (kernels::fits_float32(dtype)) return {op.empty(matrix.sizes(), dtype).copy_(matrix.detach())};
  if (dtype != kInt8) op.fail("expected float32, float16, bfloat16 or int8, got ", dtype);
  if (matrix.size(1) % kQuantizedBlock != 0) {
    op.fail("int8 needs rows that are a multiple of ", kQuantizedBlock, " long, got ", matrix.sizes());
  }
  const Tensor blocks = in_blocks(matrix.detach().to(kFloat32).contiguous());
  const Tensor scales = amax(abs(blocks), -1, true) / 127;
  return {round(blocks / where(scales > 0, scales, 1)).to(kInt8).view(matrix.sizes()), scales.squeeze(-1)};
}

Tensor widen(const CompactMatrix& matrix) {
  check_compact(Op("widen", matrix.values), matrix);
  return as_floats(matrix.values, matrix.scales);
}

Tensor compact_embedding(const CompactMatrix& weight, const Tensor& indices) {
  check_compact(Op("compact_embedding", indices), weight);
  return as_floats(embedding(weight.values, indices),
                   weight.scales.defined() ? embedding(weight.scales, indices) : Tensor());
}

}  // namespace wick
