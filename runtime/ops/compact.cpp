// Makes, reads and multiplies compact matrices.
#include "runtime/ops/compact.h"

#include <algorithm>
#include <array>

#include "kernels/quantized/panel.h"
#include "kernels/quantized/quantized.h"
#include "kernels/quantized/repack.h"
#include "runtime/ops/index.h"
#include "runtime/ops/linear.h"
#include "wick/ops.h"

namespace wick {
namespace {

using kernels::kPanelRows;

// A widened strip has about so many values, but enough rows for a product to run at its full rate.
constexpr int64_t kStripValues = 1 << 18;
constexpr int64_t kFewestStripRows = 256;

Shape panel_sizes(Quantization format, int64_t rows, int64_t columns) {
  return {kernels::ceil_div(rows, kPanelRows), kernels::panel_bytes(format, columns)};
}

// The listed rows of a quantized matrix, or with no list all.
Tensor dequantized(const Op& op, const CompactMatrix& matrix, const Tensor& rows = {}) {
  const int64_t count = rows.defined() ? rows.numel() : matrix.quantized_sizes[0];
  Shape shape = rows.defined() ? rows.sizes() : Shape(count);
  shape.push_back(matrix.quantized_sizes[1]);
  const Tensor values = op.empty(shape, kFloat32);
  op.run(kernels::dequantize, {.format = matrix.quantization,
                               .panels = matrix.values.data_ptr<uint8_t>(),
                               .columns = shape.back(),
                               .count = count,
                               .rows = rows.defined() ? rows.data_ptr<int64_t>() : nullptr,
                               .values = output(values)});
  return values;
}

class QuantizedProducts final : public WeightProducts {
 public:
  explicit QuantizedProducts(CompactMatrix matrix) : matrix_(std::move(matrix)) {}

  void forward(const Op& op, const kernels::GemmArgs& args) const override {
    op.run(kernels::quantized_gemm, {args, matrix_.quantization});
  }

  // The blocks lie across this product's sums, so it is one of floats. The matrix is widened a strip at a time.
  Tensor backward(const Tensor& dy) const override {
    const AutocastGuard full_precision(kFloat32);
    const int64_t rows = matrix_.quantized_sizes[0];
    const int64_t columns = matrix_.quantized_sizes[1];
    const int64_t step =
        std::max(kFewestStripRows, kernels::round_up(kStripValues / std::max<int64_t>(columns, 1), kPanelRows));
    const Tensor floats = dy.to(kFloat32);
    Tensor dx;
    for (int64_t first = 0; first < rows || !dx.defined(); first += step) {
      const int64_t count = std::min(step, rows - first);
      dx = linear(floats.narrow(1, first, count), widen(matrix_.rows(first, count)).t(), {}, {.residual = dx});
    }
    return dx.to(dy.dtype());
  }

 private:
  CompactMatrix matrix_;
};

}  // namespace

void check_compact(const Op& op, const CompactMatrix& matrix) {
  const Tensor& values = matrix.values;
  op.check(values);
  const Shape sizes = matrix.sizes();
  if (sizes.size() != 2) op.fail("the weight must be a matrix, got ", sizes);
  if (should_record(std::array{values})) op.fail("a compact matrix has no gradient, so it must be frozen");
  if (matrix.quantization == Quantization::kNone) {
    if (!kernels::fits_float32(values.dtype())) op.fail("a matrix without blocks cannot be ", values.dtype());
  } else if (values.dtype() != kUInt8 || !values.is_contiguous() || values.storage_offset() % 4 != 0 || sizes[0] < 0 ||
             sizes[1] % matrix.type().block_size() != 0 || sizes[1] < 0 ||
             values.sizes() != panel_sizes(matrix.quantization, sizes[0], sizes[1])) {
    op.fail("the ", values.dtype(), " values ", values.sizes(), " are not as compact() makes them for ", matrix.type(),
            " ", sizes);
  }
}

CompactMatrix empty_compact(int64_t rows, int64_t columns, WeightType type) {
  if (!type.is_quantized()) return {empty({rows, columns}, type.dtype)};
  return {empty(panel_sizes(type.quantization, rows, columns), kUInt8), type.quantization, {rows, columns}};
}

void fill_from_blocks(const CompactMatrix& matrix, const Tensor& blocks) {
  const Shape& sizes = matrix.quantized_sizes;
  if (blocks.dtype() != kUInt8 || blocks.sizes() != Shape{sizes[0], matrix.type().bytes(sizes[1])})
    fail("from_blocks", blocks.dtype(), " ", blocks.sizes(), " are not the blocks of ", matrix.type(), " ", sizes);
  kernels::rows_to_panels(CpuContext(), matrix.quantization, sizes[0], sizes[1],
                          blocks.to(kCPU).contiguous().data_ptr<uint8_t>(), matrix.values.data_ptr<uint8_t>());
}

CompactMatrix CompactMatrix::rows(int64_t first, int64_t count) const {
  if (quantization == Quantization::kNone) return {values.narrow(0, first, count)};
  const Op op("rows", values);
  check_compact(op, *this);
  if (first < 0 || count < 0 || count > quantized_sizes[0] - first || first % kPanelRows != 0)
    op.fail("cannot take ", count, " from row ", first, " of a quantized matrix ", quantized_sizes);
  return {values.narrow(0, first / kPanelRows, kernels::ceil_div(count, kPanelRows)),
          quantization,
          {count, quantized_sizes[1]}};
}

CompactMatrix from_blocks(const Tensor& blocks, Quantization format) {
  const Op op("from_blocks", blocks);
  const WeightType type = format;
  if (!type.is_quantized() || blocks.dim() != 2) op.fail("expected a block format and a matrix of bytes");
  const int64_t columns = blocks.size(1) / type.bytes(type.block_size()) * type.block_size();
  const CompactMatrix matrix = empty_compact(blocks.size(0), columns, type);
  fill_from_blocks(matrix, blocks);
  return matrix.to(op.device());
}

Tensor to_blocks(const CompactMatrix& matrix) {
  const Op op("to_blocks", matrix.values);
  check_compact(op, matrix);
  if (!matrix.type().is_quantized()) op.fail("the matrix is ", matrix.type(), ", which has no blocks");
  const Shape& sizes = matrix.quantized_sizes;
  const Tensor blocks = empty({sizes[0], matrix.type().bytes(sizes[1])}, kUInt8);
  kernels::panels_to_rows(CpuContext(), matrix.quantization, sizes[0], sizes[1],
                          matrix.values.to(kCPU).data_ptr<uint8_t>(), blocks.data_ptr<uint8_t>());
  return blocks;
}

CompactMatrix compact(const Tensor& matrix, WeightType type) {
  const Op op("compact", matrix);
  op.check_floating(matrix);
  if (matrix.dim() != 2) op.fail("expected a matrix, got ", matrix.sizes());
  if (!kernels::fits_float32(type.dtype)) op.fail("expected floats of up to 32 bits or a block format, got ", type);
  if (type == matrix.dtype()) return {matrix.detach()};
  if (!type.is_quantized()) return {op.empty(matrix.sizes(), type.dtype).copy_(matrix.detach())};
  // Models are loaded as Q8_0 to start quickly, and a search gains little with 8 bits.
  return round_matrix(matrix, {.format = type.quantization, .is_quick = type == kQ8_0});
}

CompactMatrix round_matrix(const Tensor& matrix, kernels::RoundingArgs how) {
  const Op op("compact", matrix);
  const WeightType type = how.format;
  if (matrix.size(1) % type.block_size() != 0)
    op.fail(type, " needs rows that are a multiple of ", type.block_size(), " long, got ", matrix.sizes());
  const DType dtype = how.is_quick && kernels::fits_float32(matrix.dtype()) ? matrix.dtype() : kFloat32;
  const Tensor floats = matrix.detach().to(TensorOptions(kCPU).dtype(dtype)).contiguous();
  const Tensor blocks = empty({matrix.size(0), type.bytes(matrix.size(1))}, kUInt8);
  how.rows = matrix.size(0);
  how.columns = matrix.size(1);
  how.values = {floats.data_ptr(), dtype};
  how.blocks = blocks.data_ptr<uint8_t>();
  if (!kernels::round_rows(CpuContext(), how)) op.fail("it has values that are not finite as ", type);
  return from_blocks(blocks, type.quantization).to(op.device());
}

Tensor widen(const CompactMatrix& matrix) {
  const Op op("widen", matrix.values);
  check_compact(op, matrix);
  return matrix.type().is_quantized() ? dequantized(op, matrix) : matrix.values.to(kFloat32);
}

Tensor compact_embedding(const CompactMatrix& weight, const Tensor& indices) {
  const Op op("compact_embedding", indices);
  check_compact(op, weight);
  if (!weight.type().is_quantized()) return embedding(weight.values, indices).to(kFloat32);
  return dequantized(op, weight, checked_indices(op, indices, weight.quantized_sizes[0]));
}

Tensor compact_linear(const Tensor& input, const CompactMatrix& weight, const Tensor& bias, const Epilogue& epilogue) {
  const Op op("compact_linear", input, Precision::kLow);
  check_compact(op, weight);
  const Shape sizes = weight.sizes();
  check_linear(op, input, sizes, bias, epilogue);
  if (bias.defined()) op.check(bias);
  for (const Tensor* x : {&input, &bias}) {
    if (x->defined() && !kernels::fits_float32(x->dtype()))
      op.fail("expected floats of up to 32 bits, got ", x->dtype());
  }
  const Tensor x = op.cast(input);
  if (!weight.type().is_quantized()) return project(op, x, {weight.values, weight.values, sizes[0]}, bias, epilogue);
  return project(op, x.contiguous(), {weight.values, {}, sizes[0], std::make_shared<QuantizedProducts>(weight)}, bias,
                 epilogue);
}

}  // namespace wick
