// Products with few rows, as in decoding, or with few columns, as dot products. The few lines of one operand are
// packed. Packing the many lines of the other would cost more than using them, so they are read in place, once.
#include "kernels/carry.h"
#include "kernels/gemm/epilogue_simd.h"
#include "kernels/gemm/pack_simd.h"
#include "kernels/gemm/paths_simd.h"
#include "kernels/gemm/streams_simd.h"
#include "kernels/simd/products.h"

namespace wick::kernels::WICK_ISA {
namespace {

constexpr int kDotRows = kLanes == 16 ? 4 : 3;    // that one pass takes
constexpr int64_t kStretch = 32;                  // the steps of k from one fetch to the next
constexpr int64_t kBlockDepth = kChain * kLanes;  // of one pass
constexpr int64_t kTaskBytes = 1 << 19;           // of the many lines
constexpr int64_t kLeastTaskWork = 1 << 16;
constexpr int64_t kSumFloats = 4096;  // of a task, which stay in the L1 cache

// A task: all of the few lines, as rows, and some of the many, as columns.
struct Part {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  const float* few;
  int64_t few_stride;
  Input many;
  int64_t many_stride;
  float* sums;
  int64_t sums_row_stride;
  int64_t sums_column_stride;
};

// Some rows, and the columns from `first` to `end` of each stream. The streams start `step` columns apart.
struct Pass {
  int64_t row;
  int64_t first;
  int64_t end;
  int64_t step;
  Ahead ahead;
};

// The sums of `Rows` rows with one column of each stream, a lane for each kLanes-th term.
template <int Rows>
struct Dots {
  WICK_INLINE Dots(const Part& part, int64_t row, int64_t column, int64_t step)
      : few(part.few + row * part.few_stride), few_stride(part.few_stride) {
    WICK_UNROLL
    for (int j = 0; j < kStreams; ++j) starts[j] = smaller(column + j * step, part.columns - 1) * part.many_stride;
    tile.clear();
  }

  // Adds the terms from p on, where values_of(j) are those of stream j.
  template <class Values>
  WICK_INLINE void add(int64_t p, Values values_of) {
    Vec factors[Rows];
    WICK_UNROLL
    for (int i = 0; i < Rows; ++i) factors[i] = in_register(load(few + i * few_stride + p));
    WICK_UNROLL
    for (int j = 0; j < kStreams; ++j) {
      const Vec values = Rows > 1 ? in_register(values_of(j)) : values_of(j);
      WICK_UNROLL
      for (int i = 0; i < Rows; ++i) tile.sums[i][j] = fma(factors[i], values, tile.sums[i][j]);
    }
  }

  WICK_INLINE void add_all(Input many, int64_t depth, Ahead ahead) {
    const int64_t whole = depth / kLanes * kLanes;
    // The tails come first, as reading 16-bit ones is a call, which would push the sums out of the registers.
    if (whole < depth) {
      Vec tails[kStreams];
      for (int j = 0; j < kStreams; ++j) tails[j] = load(many, starts[j] + whole, depth - whole);
      add(whole, [&](int j) { return tails[j]; });
    }
    int64_t p = 0;
    for (; p + kStretch <= depth; ahead.offset += ahead.step) {
      for (const int64_t start : starts) {
        fetch((many + start).data, ahead.offset);
        if (many.dtype == kFloat32) fetch((many + start).data, ahead.offset + kCacheLine);
      }
      WICK_UNROLL
      for (int64_t i = 0; i < kStretch; i += kLanes, p += kLanes) {
        add(p, [&](int j) { return load(many, starts[j] + p); });
      }
    }
#pragma GCC unroll 1
    for (; p < whole; p += kLanes) add(p, [&](int j) { return load(many, starts[j] + p); });
  }

  const float* few;
  int64_t few_stride;
  int64_t starts[kStreams];  // beyond the last column they repeat that one
  Tile<Rows, kStreams> tile;
};

template <int Rows>
[[gnu::flatten, gnu::noinline]] void run_pass(const Part& part, const Pass& pass) {
  with_known_dtype(part.many, [&](Input many) {
    for (int64_t column = pass.first; column < pass.end; ++column) {
      Dots<Rows> dots(part, pass.row, column, pass.step);
      dots.add_all(many, part.depth, pass.ahead);
      float* to = part.sums + pass.row * part.sums_row_stride + column * part.sums_column_stride;
      const int64_t apart = pass.step * part.sums_column_stride;
      WICK_UNROLL
      for (int i = 0; i < Rows; ++i, to += part.sums_row_stride) {
        float sums[kStreams];
        store_sums(sums, dots.tile.sums[i]);
        for (int j = 0; j < kStreams; ++j) to[j * apart] += sums[j];
      }
    }
  });
}

template <int Rows = kDotRows>
WICK_INLINE void run_pass(int64_t rows, const Part& part, const Pass& pass) {
  if constexpr (Rows > 1) {
    if (rows < Rows) return run_pass<Rows - 1>(rows, part, pass);
  }
  run_pass<Rows>(part, pass);
}

// The same over the block of k that starts at p.
Part block_of(Part part, int64_t p) {
  part.depth = smaller(kBlockDepth, part.depth - p);
  part.few += p;
  part.many = part.many + p;
  return part;
}

void add_dots(const Part& part) {
  const int64_t step = ceil_div(part.columns, kStreams);
  const int64_t passes = ceil_div(part.rows, kDotRows);
  const int64_t size = element_size(part.many.dtype);

  // All passes and blocks take the same few columns in turn, which so stay in the L1 cache.
  const bool is_single = passes == 1 && part.depth <= kBlockDepth;
  const int64_t group = is_single ? step : ceil_div(kAheadBytes, larger(1, part.depth * size));
  const int64_t height = ceil_div(part.rows, passes);
  const int64_t share = ceil_div(kStretch * size, passes);
  const Ahead ahead = {passes == 1 ? kAheadBytes : group * part.many_stride * size, share};
  for (int64_t j = 0; j < step; j += group) {
    for (int64_t p = 0; p < part.depth; p += kBlockDepth) {
      const Part piece = block_of(part, p);
      Pass pass = {0, j, smaller(j + group, step), step, ahead};
      for (; pass.row < part.rows; pass.row += height, pass.ahead.offset += piece.depth / kStretch * share) {
        run_pass(smaller(height, part.rows - pass.row), piece, pass);
      }
    }
  }
}

// The lines of the operand that is read in place, for each task. No cut changes a sum.
int64_t task_width(const GemmArgs& args, int64_t few, int64_t many, DType dtype, int64_t workers) {
  const int64_t needed = larger(ceil_div(many, kSumFloats / few), many * args.k * element_size(dtype) / kTaskBytes);
  // Reading a line is about as much work as one more row, and summing the lanes as a stretch of terms.
  const int64_t worthwhile = (few + 1) * many * (args.k + kStretch) / kLeastTaskWork;
  const int64_t even = smaller(round_up(needed, ceil_div(workers, args.batch)), worthwhile);
  return round_up(ceil_div(many, larger(needed, even)), kStreams);
}

}  // namespace

void dots_gemm(const Context& context, const GemmArgs& args, Few side) {
  const bool few_rows = side == Few::kRows;
  const Matrix few = few_rows ? args.a : transposed(args.b);
  const Matrix many = few_rows ? transposed(args.b) : args.a;
  const int64_t few_count = few_rows ? args.m : args.n;
  const int64_t many_count = few_rows ? args.n : args.m;
  const int64_t width = task_width(args, few_count, many_count, many.values.dtype, context.workers());
  const int64_t parts = ceil_div(many_count, width);
  const int64_t few_stride = spread_stride(args.k);
  const int64_t few_floats = few_count * few_stride;
  const int64_t sums_stride = spread_stride(width + kLanes);
  const Scratch<float> memory(context, args.batch * few_floats + context.workers() * few_count * sums_stride);
  for (int64_t batch = 0; batch < args.batch; ++batch) {
    pack_rows(block(few, batch, 0, 0), few_count, args.k, memory.data() + batch * few_floats, few_stride);
  }

  context.parallel_for(args.batch * parts, [&](int64_t task, int worker) {
    const int64_t batch = task / parts;
    const int64_t first = task % parts * width;
    const int64_t count = smaller(width, many_count - first);
    const Input values = block(many, batch, first, 0).values;
    // The sums lie as they will in c.
    float* sums = memory.data() + args.batch * few_floats + worker * few_count * sums_stride;
    const int64_t rows = few_rows ? args.m : count;
    const int64_t columns = few_rows ? count : args.n;
    const int64_t stride = few_rows ? sums_stride : args.n;
    float bias[kSumFloats + kLanes];
    pack_bias(args, few_rows ? first : 0, columns, bias);
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < columns; j += kLanes) store(sums + i * stride + j, load(bias + j));
    }
    add_dots({.rows = few_count,
              .columns = count,
              .depth = args.k,
              .few = memory.data() + batch * few_floats,
              .few_stride = few_stride,
              .many = values,
              .many_stride = many.row_stride,
              .sums = sums,
              .sums_row_stride = few_rows ? stride : 1,
              .sums_column_stride = few_rows ? 1 : stride});
    if (!few_rows) return finish_row(args, sums, (batch * args.m + first) * args.n, count * args.n);
    finish_rows(args, sums, stride, batch * args.m * args.n + first, rows, count);
  });
}

}  // namespace wick::kernels::WICK_ISA
