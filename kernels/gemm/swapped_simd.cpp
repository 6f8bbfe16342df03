// Products with a few dozen rows, as in decoding a batch. They have too few rows to repay packing b, and too many for
// dot products. So the operands swap places: the micro-kernel broadcasts b's columns, read in place, against a's
// transpose.
#include "kernels/gemm/epilogue_simd.h"
#include "kernels/gemm/pack_simd.h"
#include "kernels/gemm/paths_simd.h"

namespace wick::kernels::WICK_ISA {
namespace {

constexpr int64_t kMostRows = 2 * kTileColumns;
constexpr int64_t kWidth = kTileRows * kLanes;  // the columns of a task: whole tiles, and whole vectors
constexpr int64_t kStretch = 16;                // the steps of k in a cache line of floats

// Up to kTileRows columns of b as the rows of a left factor. All but whole tiles of float32 are copied to `to`.
Left read_columns(const GemmArgs& args, const Matrix& b, int64_t count, float* to) {
  if (b.values.dtype == kFloat32 && count == kTileRows)
    return {static_cast<const float*>(b.values.data), b.column_stride, 1};
  const int64_t stride = round_up(args.k, kLanes);
  if (args.b_scales == nullptr) pack_rows(transposed(b), count, args.k, to, stride);
  for (int64_t i = 0; args.b_scales != nullptr && i < count * args.k; i += kQuantizedBlock) {
    const int8_t* values = static_cast<const int8_t*>(b.values.data) + i;
    const Vec scale(*scale_of(args, {values}));
    for (int64_t j = 0; j < kQuantizedBlock; j += kLanes) store(to + i + j, load_int8(values + j) * scale);
  }
  std::memset(to + count * stride, 0, (kTileRows - count) * stride * sizeof(float));
  return {to, stride, 1};
}

// One tile of the transposed sums. Meanwhile it fetches `bytes` from `next` for each stretch of k.
[[gnu::flatten]] void run_tile(Left columns, const float* panel, int64_t depth, float* sums, const char* next,
                               int64_t bytes) {
  Tile<kTileRows, kTileVectors> tile;
  tile.each([](Vec& sum, int64_t /*row*/, int64_t /*column*/) { sum = Vec(0); });
  int64_t p = 0;
  for (; p + kStretch <= depth; p += kStretch, columns.data += kStretch, next += bytes) {
    for (int64_t line = 0; line < bytes; line += 64) __builtin_prefetch(next + line, 0, 2);
    tile.add_product(columns, panel + p * kTileColumns, kTileColumns, kStretch);
  }
  tile.add_product(columns, panel + p * kTileColumns, kTileColumns, depth - p);
  tile.write(sums, kMostRows);
}

// `sums` is [kWidth, kMostRows], and holds `count` columns of c from `column` on.
void finish_columns(const GemmArgs& args, const float* sums, int64_t column, int64_t count) {
  float bias[kWidth];
  pack_bias(args, column, count, bias);
  for (int64_t i = 0; i < args.m; i += kLanes) {
    float rows[kLanes][kWidth];
    for (int64_t j = 0; j < count; j += kLanes) {
      Vec square[kLanes];
      for (int64_t lane = 0; lane < kLanes; ++lane)
        square[lane] = j + lane < count ? load(sums + (j + lane) * kMostRows + i) : Vec(0);
      transpose(square);
      for (int64_t lane = 0; lane < kLanes; ++lane) store(rows[lane] + j, square[lane] + load(bias + j));
    }
    for (int64_t lane = 0; lane < smaller(kLanes, args.m - i); ++lane)
      finish_row(args, rows[lane], (i + lane) * args.n + column, count);
  }
}

}  // namespace

bool suits_swapping(const GemmArgs& args) {
  return args.batch == 1 && args.m <= kMostRows && args.b.row_stride == 1 && args.b.column_stride == args.k &&
         args.k >= 4 * kLanes;
}

void swapped_gemm(const Context& context, const GemmArgs& args) {
  const int64_t panels = ceil_div(args.m, kTileColumns);
  const int64_t copy_floats = kTileRows * round_up(args.k, kTileColumns);
  const Scratch<float> a(context, panels * args.k * kTileColumns);
  const Scratch<float> copies(context, context.workers() * copy_floats);
  pack_panels(transposed(args.a), args.k, args.m, a.data());

  context.parallel_for(ceil_div(args.n, kWidth), [&](int64_t task, int worker) {
    const int64_t column = task * kWidth;
    const int64_t count = smaller(kWidth, args.n - column);
    float sums[kWidth * kMostRows];
    for (int64_t j = 0; j < count; j += kTileRows) {
      const Left columns = read_columns(args, block(args.b, 0, 0, column + j), smaller(kTileRows, count - j),
                                        copies.data() + worker * copy_floats);
      const bool has_next = column + j + 2 * int64_t{kTileRows} <= args.n;
      const auto* next =
          static_cast<const char*>(block(args.b, 0, 0, has_next ? column + j + kTileRows : 0).values.data);
      const int64_t bytes = has_next ? kTileRows * kStretch * element_size(args.b.values.dtype) : 0;
      for (int64_t i = 0; i < panels; ++i) {
        run_tile(columns, a.data() + i * args.k * kTileColumns, args.k, sums + j * kMostRows + i * kTileColumns, next,
                 i == 0 ? bytes : 0);
      }
    }
    finish_columns(args, sums, column, count);
  });
}

}  // namespace wick::kernels::WICK_ISA
