// Products with up to a few hundred rows, as in a prompt or in decoding a batch. They have too few rows to repay
// packing b, and too many for dot products. So the operands swap places: the micro-kernel broadcasts b's columns, read
// in place, against a's transpose.
#include "kernels/gemm/epilogue_simd.h"
#include "kernels/gemm/pack_simd.h"
#include "kernels/gemm/paths_simd.h"
#include "kernels/gemm/streams_simd.h"
#include "kernels/range.h"

namespace wick::kernels::WICK_ISA {
namespace {

constexpr int64_t kWidth = 48;              // the most columns of a task: whole tiles, and whole vectors
constexpr int64_t kStretch = 64;            // the steps of k from one fetch to the next
constexpr int64_t kBlockDepth = 256;        // the longest chain of FMAs: the rounding error grows with its root
constexpr int64_t kCachedFloats = 100000;   // of a's transpose, which stay in the L2 cache
constexpr int64_t kTaskProducts = 1 << 17;  // fewer are not worth handing to another thread

// Up to kTileRows columns of b as the rows of a left factor. All but whole tiles of float32 are copied to `to`.
Left read_columns(const GemmArgs& args, const Matrix& b, int64_t count, float* to) {
  if (b.values.dtype == kFloat32 && count == kTileRows) {
    return {static_cast<const float*>(b.values.data), b.column_stride, 1};
  }
  const int64_t stride = round_up(args.k, kLanes);
  pack_rows(transposed(b), count, args.k, to, stride);
  std::memset(to + count * stride, 0, (kTileRows - count) * stride * sizeof(float));
  return {to, stride, 1};
}

// One tile of the transposed sums, over a block of k. For each stretch, it fetches some of what lies after `next`.
template <int Vectors>
[[gnu::flatten]] void run_tile(Left columns, const float* panel, int64_t panel_stride, int64_t depth, bool adds,
                               float* sums, int64_t sums_stride, const void* next, Ahead& ahead) {
  Tile<kTileRows, Vectors> tile;
  tile.clear();
  for (int64_t p = 0; p < depth; p += kStretch, columns.data += kStretch, ahead.offset += ahead.step) {
    for (int64_t line = 0; line < ahead.step; line += kCacheLine) fetch(next, ahead.offset + line);
    tile.add_product(columns, {panel + p * kTileColumns, kTileColumns, panel_stride}, smaller(kStretch, depth - p));
  }
  if (adds) tile.add(sums, sums_stride);
  tile.write(sums, sums_stride);
}

constexpr decltype(&run_tile<1>) kByVectors[] = {run_tile<1>, run_tile<2>, run_tile<kWideVectors - 1>,
                                                 run_tile<kWideVectors>};

// Fills `sums`, which is [columns, stride]. `a` holds the transpose of so many rows.
void multiply_columns(const GemmArgs& args, const float* a, int64_t rows, Range columns, float* copy, float* sums,
                      int64_t stride) {
  const int64_t bytes = kTileRows * args.k * element_size(args.b.values.dtype);
  const int64_t share =
      round_up(ceil_div(bytes, ceil_div(rows, kWideColumns) * ceil_div(args.k, kStretch)), kCacheLine);
  const int64_t depth = round_up(ceil_div(args.k, ceil_div(args.k, kBlockDepth)), kStretch);
  for (int64_t j = 0; j < columns.size; j += kTileRows, sums += kTileRows * stride) {
    const Matrix b = block(args.b, 0, 0, columns.begin + j);
    const Left left = read_columns(args, b, smaller(kTileRows, columns.size - j), copy);
    Ahead ahead = {bytes, share};
    for (int64_t i = 0; i < rows; i += kWideColumns) {
      const auto run = kByVectors[smaller(kWideVectors, ceil_div(rows - i, kLanes)) - 1];
      for (int64_t p = 0; p < args.k; p += depth) {
        run({left.data + p, left.row_stride, 1}, a + i * args.k + p * kTileColumns, args.k * kTileColumns,
            smaller(depth, args.k - p), p > 0, sums + i, stride, b.values.data, ahead);
      }
    }
  }
}

// Turns those sums back, and finishes them.
void finish_columns(const GemmArgs& args, const float* sums, int64_t stride, Range rows, Range columns) {
  alignas(kCacheLine) float bias[kWidth];
  pack_bias(args, columns.begin, columns.size, bias);
  for (int64_t i = 0; i < rows.size; i += kLanes) {
    alignas(kCacheLine) float upright[kLanes][kWidth];
    for (int64_t j = 0; j < columns.size; j += kLanes) {
      Vec square[kLanes];
      for (int64_t lane = 0; lane < kLanes; ++lane) {
        square[lane] = load(sums + smaller(j + lane, columns.size - 1) * stride + i);
      }
      transpose(square);
      for (int64_t lane = 0; lane < kLanes; ++lane) store(upright[lane] + j, square[lane] + load(bias + j));
    }
    finish_rows(args, upright[0], kWidth, (rows.begin + i) * args.n + columns.begin, smaller(kLanes, rows.size - i),
                columns.size);
  }
}

}  // namespace

void swapped_gemm(const Context& context, const GemmArgs& args) {
  const int64_t panels = ceil_div(args.m, kTileColumns);
  const int64_t most_rows = larger(1, smaller(kCachedFloats / args.k, 128) / kWideColumns) * kWideColumns;
  const int64_t height = round_up(ceil_div(args.m, ceil_div(args.m, most_rows)), kWideColumns);
  const int64_t stride = spread_stride(height);
  const int64_t a_floats = panels * args.k * kTileColumns;
  const int64_t own_floats = kWidth * stride + kTileRows * round_up(args.k, 16);
  const Scratch<float> memory(context, a_floats + context.workers() * own_floats);
  context.parallel_ranges(panels, rows_per_task(args.k * kTileColumns), [&](int64_t begin, int64_t end) {
    const int64_t row = begin * kTileColumns;
    pack_panels(transposed(block(args.a, 0, row, 0)), args.k, smaller(end * kTileColumns, args.m) - row,
                memory.data() + row * args.k);
  });

  // A few columns are shared out evenly too.
  const int64_t width = round_up(ceil_div(args.n, round_up(ceil_div(args.n, kWidth), context.workers())), kTileRows);
  const int64_t across = ceil_div(args.n, width);
  const int64_t grain = ceil_div(kTaskProducts, width * height * args.k);
  const int64_t items = ceil_div(args.m, height) * across;
  context.parallel_for(ceil_div(items, grain), [&](int64_t task, int worker) {
    float* sums = memory.data() + a_floats + worker * own_floats;
    for (int64_t item = task * grain; item < smaller((task + 1) * grain, items); ++item) {
      const Range rows = part(item / across, height, args.m);
      const Range columns = part(item % across, width, args.n);
      multiply_columns(args, memory.data() + rows.begin * args.k, rows.size, columns, sums + kWidth * stride, sums,
                       stride);
      finish_columns(args, sums, stride, rows, columns);
    }
  });
}

}  // namespace wick::kernels::WICK_ISA
