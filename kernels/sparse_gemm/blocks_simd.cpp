// Packs the blocks of the products that skip zeros, and decides when skipping pays.
#include "kernels/sparse_gemm/blocks_simd.h"

#include "kernels/gemm/pack_simd.h"
#include "kernels/simd/strided.h"

namespace wick::kernels::WICK_ISA {
namespace {

constexpr int64_t kSampledRuns = 16;
constexpr int64_t kFewestRows = 64;     // fewer do not repay the packing of the dense operand
constexpr int64_t kMostTaskRows = 256;  // whose sums take half of the usual L2 cache
constexpr int64_t kFewestTaskRows = 32;

}  // namespace

bool pays_to_skip(const Matrix& sparse, int64_t rows, int64_t columns, int64_t width, RowCost cost) {
  const bool by_rows = sparse.column_stride == 1;
  if (rows < kFewestRows || columns == 0 || width == 0 || (!by_rows && sparse.row_stride != 1)) return false;
  const int64_t runs = by_rows ? rows : columns;
  const int64_t length = by_rows ? columns : rows;
  const int64_t sampled = smaller(runs, kSampledRuns);
  int64_t count = 0;
  for (int64_t i = 0; i < sampled; ++i) {
    const Input run = sparse.values + i * runs / sampled * (by_rows ? sparse.row_stride : sparse.column_stride);
    for (int64_t j = 0; j < length; j += kBlockLines) {
      count += __builtin_popcountll(nonzeros(run + j, smaller(kBlockLines, length - j)));
    }
  }
  const double in_row = static_cast<double>(count * columns) / static_cast<double>(sampled * length);
  const double each = cost.start * static_cast<double>(ceil_div(columns, kBlockLines)) + cost.nonzero * in_row;
  return each * static_cast<double>(round_up(width, kLineWidth)) < static_cast<double>(columns * width);
}

int64_t list_rows(Input values, int64_t stride, int64_t rows, int64_t columns, Row* list) {
  uint64_t bits[kMostTaskRows];
  int places[kBlockLines + 2] = {};  // a counting sort
  with_known_dtype(values, [&](Input known) {
    for (int64_t i = 0; i < rows; ++i) {
      bits[i] = nonzeros(known + i * stride, columns);
      ++places[__builtin_popcountll(bits[i]) + 1];
    }
  });
  int64_t total = 0;
  for (int64_t count = 0; count <= kBlockLines; ++count) {
    total += count * places[count + 1];
    places[count + 1] += places[count];
  }
  for (int64_t i = 0; i < rows; ++i) list[places[__builtin_popcountll(bits[i])]++] = {bits[i], i};
  return total;
}

int64_t task_rows(int64_t rows, int workers) {
  const int64_t tasks = round_up(ceil_div(rows, kMostTaskRows), workers);
  return larger(kFewestTaskRows, round_up(ceil_div(rows, tasks), kLanes));
}

void pack_any_rows(const Matrix& from, int64_t rows, int64_t columns, float* to, int64_t stride) {
  const bool is_transposed = from.row_stride == 1 && from.column_stride != 1;
  const int64_t whole_rows = is_transposed ? rows / kLanes * kLanes : 0;
  const int64_t whole_columns = is_transposed ? columns / kLanes * kLanes : 0;
  with_known_dtype(from.values, [=](Input values) {
    for (int64_t j = 0; j < whole_columns; j += kLanes) {
      for (int64_t i = 0; i < whole_rows; i += kLanes) {
        Vec square[kLanes];
        gather_square(values + (j * from.column_stride + i), from.column_stride, square);
        WICK_UNROLL
        for (int64_t lane = 0; lane < kLanes; ++lane) store(to + (i + lane) * stride + j, square[lane]);
      }
    }
  });
  pack_rows(block(from, 0, 0, whole_columns), whole_rows, columns - whole_columns, to + whole_columns, stride);
  pack_rows(block(from, 0, whole_rows, 0), rows - whole_rows, columns, to + whole_rows * stride, stride);
}

DenseLines::DenseLines(const Context& context, const Matrix& matrix, int64_t lines, int64_t width)
    : copy_(context, matrix.column_stride == 1 ? 0 : lines * spread_stride(width)),
      matrix_(matrix),
      lines_(lines),
      width_(width) {
  if (matrix.column_stride == 1) return;
  const int64_t stride = spread_stride(width);
  context.parallel_ranges(lines, kBlockLines, [&](int64_t begin, int64_t end) {
    pack_any_rows(block(matrix, 0, begin, 0), end - begin, width, &copy_[begin * stride], stride);
  });
  matrix_ = {{copy_.data()}, stride, 1};
}

bool DenseLines::pack(int64_t line, int64_t column, float* to) const {
  const int64_t lines = smaller(kBlockLines, lines_ - line);
  const int64_t width = smaller(kLineWidth, width_ - column);
  Matrix from = block(matrix_, 0, line, column);
  if (width < kLineWidth) {
    std::memset(to, 0, kBlockFloats * sizeof(float));
    pack_rows(from, lines, width, to, kLineWidth);
    from = {{to}, kLineWidth, 1};
  }
  Vec zeros[kLineVectors];  // 0 times anything finite
  for (Vec& zero : zeros) zero = Vec(0);
  with_known_dtype(from.values, [&, stride = from.row_stride](Input values) {
    for (int64_t i = 0; i < lines; ++i) {
      WICK_UNROLL
      for (int j = 0; j < kLineVectors; ++j) {
        const Vec value = load(values, i * stride + j * kLanes);
        store(to + i * kLineWidth + j * kLanes, value);
        zeros[j] = fma(value, Vec(0), zeros[j]);
      }
    }
  });
  Vec all(0);
  for (const Vec& zero : zeros) all += zero;
  return lane_bits(all != Vec(0)) == 0;
}

}  // namespace wick::kernels::WICK_ISA
