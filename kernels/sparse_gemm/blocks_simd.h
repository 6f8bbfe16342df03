// What both products that skip zeros are built from.
//
// Which lines of the dense operand a row of the sparse one meets cannot be foreseen, so each FMA loads its operand, and
// that must come from the L1 cache. A block is therefore 64 lines of 8 vectors, and a row's nonzeros in it are the bits
// of one word. A task sweeps each block with all its rows.
#pragma once

#include "kernels/gemm/lookahead_simd.h"
#include "kernels/range.h"
#include "kernels/sparse_gemm/variants.h"

namespace wick::kernels::WICK_ISA {

inline constexpr int64_t kBlockLines = 64;
inline constexpr int kLineVectors = 8;  // enough sums to hide the latency of two FMA units
inline constexpr int64_t kLineWidth = kLineVectors * kLanes;
inline constexpr int64_t kBlockFloats = kBlockLines * kLineWidth;

// Bit i tells whether element i of so many adjacent ones, at most 64, is not zero.
WICK_INLINE uint64_t nonzeros(Input values, int64_t count) {
  uint64_t bits = 0;
  if (count == kBlockLines) {
    WICK_UNROLL
    for (int64_t i = 0; i < kBlockLines; i += kLanes) bits |= lane_bits(load(values, i) != Vec(0)) << i;
    return bits;
  }
  for (int64_t i = 0; i < count; i += kLanes) {
    bits |= lane_bits(load(values, i, smaller(kLanes, count - i)) != Vec(0)) << i;
  }
  return bits;
}

// One row's nonzeros in a block.
struct Row {
  uint64_t bits;
  int64_t index;
};
inline constexpr int64_t kRowFloats = sizeof(Row) / sizeof(float);

// Lists the rows of `values` by their number of nonzeros among so many columns. The loop over a row's nonzeros then
// mostly runs as long as the one before it, which the CPU can predict. Gives the number of all nonzeros.
int64_t list_rows(Input values, int64_t stride, int64_t rows, int64_t columns, Row* list);

// The hardware cannot foresee that order, so each row fetches so many floats of the one after the next.
WICK_INLINE void fetch_row(const float* rows, int64_t floats, const Row* list, int64_t i, int64_t count) {
  const float* row = rows + list[smaller(i + 2, count - 1)].index * floats;
  WICK_UNROLL
  for (int64_t j = 0; j < floats; j += kLineFloats) fetch<Cache::kL1>(row + j);
}

// Calls body(i) for each bit i that is set, from the lowest on.
template <class Body>
WICK_INLINE void for_each_bit(uint64_t bits, Body body) {
  for (; bits != 0; bits &= bits - 1) body(static_cast<uint64_t>(__builtin_ctzll(bits)));
}

// What a row of a block takes, where the dense micro-kernel takes 1 for each of the 64 terms.
struct RowCost {
  double start;
  double nonzero;
};

// Whether skipping beats the dense product, for a sparse operand [rows, columns] and dense lines of that width. It
// looks at a fixed sample, so the answer depends on the operands alone.
bool pays_to_skip(const Matrix& sparse, int64_t rows, int64_t columns, int64_t width, RowCost cost);

// How many rows a task should have. No sum's order depends on that.
int64_t task_rows(int64_t rows, int workers);

// The dense operand, whose lines are those that the nonzeros pick.
class DenseLines {
 public:
  // It is copied only if the elements of a line are not adjacent.
  DenseLines(const Context& context, const Matrix& matrix, int64_t lines, int64_t width);

  // Fills `to` with the block that starts at (line, column), and zeros to its right. Says whether all of it is finite.
  bool pack(int64_t line, int64_t column, float* to) const;

 private:
  Scratch<float> copy_;
  Matrix matrix_;
  int64_t lines_;
  int64_t width_;
};

// The same as pack_rows(), but fast for a column-major matrix too.
void pack_any_rows(const Matrix& from, int64_t rows, int64_t columns, float* to, int64_t stride);

}  // namespace wick::kernels::WICK_ISA
