// Products with very few rows, as in decoding. Packing b would cost more than using it, so it is read in place, once.
#include "kernels/gemm/epilogue_simd.h"
#include "kernels/gemm/pack_simd.h"
#include "kernels/gemm/paths_simd.h"

namespace wick::kernels::WICK_ISA {
namespace {

constexpr int kStreams = 4;  // rows or columns of b that are read side by side
constexpr int kDotRows = 3;
constexpr int64_t kAheadBytes = 512;
constexpr int64_t kTaskFloats = 1 << 16;  // of b
constexpr int64_t kWidth = 1024;          // the most columns of a task, whose sums stay in the L1 cache

// All rows of a, packed, and a task's columns of b.
struct Part {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  const float* a;
  int64_t a_stride;
  Matrix b;
  const float* scales;  // of those columns, if b is quantized
  float* sums;          // [rows, kWidth]
};

// The hardware stops fetching ahead at the end of each page. The address may be beyond b, so it is not made a pointer.
WICK_INLINE void fetch_ahead(Input b) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(b.data) + kAheadBytes));
}

// The dot products of `Rows` rows of a with kStreams columns of b, from `column` on at distances of `step`. Each stream
// so runs on through the columns after it, and is long enough for the hardware to fetch ahead.
template <int Rows>
struct Dots {
  WICK_INLINE Dots(const Part& part, int64_t column, int64_t step) {
    for (int j = 0; j < kStreams; ++j) starts[j] = smaller(column + j * step, part.columns - 1) * part.b.column_stride;
    for (int i = 0; i < Rows * kStreams; ++i) sums[i / kStreams][i % kStreams] = Vec(0);
  }

  WICK_INLINE void add_floats(const Part& part, const float* a) {
    with_known_dtype(part.b.values, [&](Input b) {
      for_each_vector(part.depth, [&](int64_t p, int64_t count) {
        for (int j = 0; j < kStreams; ++j) {
          fetch_ahead(b + (starts[j] + p));
          const Vec values = load(b, starts[j] + p, count);
          for (int i = 0; i < Rows; ++i) sums[i][j] = fma(load(a + i * part.a_stride + p), values, sums[i][j]);
        }
      });
    });
  }

  // A block's products are summed first, and then scaled once.
  WICK_INLINE void add_quantized(const Part& part, const float* a) {
    for (int64_t p = 0; p < part.depth; p += kQuantizedBlock) {
      WICK_UNROLL
      for (int j = 0; j < kStreams; ++j) {
        const int8_t* b = static_cast<const int8_t*>(part.b.values.data) + starts[j] + p;
        fetch_ahead({b});
        Vec block[Rows];
        WICK_UNROLL
        for (int64_t q = 0; q < kQuantizedBlock; q += kLanes) {
          const Vec values = load_int8(b + q);
          for (int i = 0; i < Rows; ++i) {
            const Vec factors = load(a + i * part.a_stride + p + q);
            block[i] = q == 0 ? factors * values : fma(factors, values, block[i]);
          }
        }
        const Vec scale(part.scales[static_cast<uint64_t>(starts[j] + p) / kQuantizedBlock]);
        for (int i = 0; i < Rows; ++i) sums[i][j] = fma(block[i], scale, sums[i][j]);
      }
    }
  }

  int64_t starts[kStreams];  // beyond the last column they repeat that one
  Vec sums[Rows][kStreams];
};

template <int Rows>
[[gnu::flatten]] void add_dots(const Part& part, int64_t row, int64_t column, int64_t step) {
  Dots<Rows> dots(part, column, step);
  const float* a = part.a + row * part.a_stride;
  part.scales != nullptr ? dots.add_quantized(part, a) : dots.add_floats(part, a);
  for (int i = 0; i < Rows; ++i) {
    for (int j = 0; j < kStreams; ++j) part.sums[(row + i) * kWidth + column + j * step] += sum_lanes(dots.sums[i][j]);
  }
}

// For a b whose columns are contiguous.
void multiply_by_columns(const Part& part) {
  const int64_t step = ceil_div(part.columns, kStreams);
  for (int64_t j = 0; j < step; ++j) {
    int64_t i = 0;
    for (; i + kDotRows <= part.rows; i += kDotRows) add_dots<kDotRows>(part, i, j, step);
    if (part.rows - i == 2) add_dots<2>(part, i, j, step);
    if (part.rows - i == 1) add_dots<1>(part, i, j, step);
  }
}

// Adds `Depth` rows of b from row p on, each times its value of a, to one row of the sums.
template <int Depth>
void add_rows(const Part& part, int64_t row, int64_t p) {
  Vec factors[Depth];
  for (int i = 0; i < Depth; ++i) factors[i] = Vec(part.a[row * part.a_stride + p + i]);
  float* sums = part.sums + row * kWidth;
  const int64_t stride = part.b.row_stride;
  with_known_dtype(part.b.values + p * stride, [&](Input b) {
    for_each_vector(part.columns, [&](int64_t j, int64_t count) {
      Vec sum = load(sums + j);
      for (int i = 0; i < Depth; ++i) sum = fma(factors[i], load(b, i * stride + j, count), sum);
      store(sums + j, sum);
    });
  });
}

// For a b whose rows are contiguous.
void multiply_by_rows(const Part& part) {
  for (int64_t p = 0; p < part.depth;) {
    const bool many = p + kStreams <= part.depth;
    for (int64_t i = 0; i < part.rows; ++i) many ? add_rows<kStreams>(part, i, p) : add_rows<1>(part, i, p);
    p += many ? kStreams : 1;
  }
}

}  // namespace

bool is_thin(const GemmArgs& args) {
  if (args.b.column_stride == 1) return args.m <= 4 && args.b_scales == nullptr;
  return args.b.row_stride == 1 && args.k >= 4 * kLanes && args.m <= 4 * kDotRows;
}

void thin_gemm(const Context& context, const GemmArgs& args) {
  const bool by_columns = args.b.column_stride != 1;
  // Reading b by rows wants long runs of each, so it gets no more tasks than it must.
  const int64_t wanted = by_columns ? 0 : ceil_div(args.n, ceil_div(context.workers(), args.batch));
  const int64_t width = smaller(kWidth, round_up(larger(wanted, kTaskFloats / larger(args.k, 1) + 1), kTileColumns));
  const int64_t parts = ceil_div(args.n, width);
  const int64_t a_stride = round_up(args.k, kTileColumns);
  const Scratch<float> a(context, args.batch * args.m * a_stride);
  const Scratch<float> sums(context, context.workers() * args.m * kWidth);
  for (int64_t batch = 0; batch < args.batch; ++batch) {
    pack_rows(block(args.a, batch, 0, 0), args.m, args.k, a.data() + batch * args.m * a_stride, a_stride);
  }

  context.parallel_for(args.batch * parts, [&](int64_t task, int worker) {
    const int64_t batch = task / parts;
    const int64_t column = task % parts * width;
    const Matrix b = block(args.b, batch, 0, column);
    const Part part = {.rows = args.m,
                       .columns = smaller(width, args.n - column),
                       .depth = args.k,
                       .a = a.data() + batch * args.m * a_stride,
                       .a_stride = a_stride,
                       .b = b,
                       .scales = args.b_scales != nullptr ? scale_of(args, b.values) : nullptr,
                       .sums = sums.data() + worker * args.m * kWidth};
    for (int64_t i = 0; i < args.m; ++i) pack_bias(args, column, part.columns, part.sums + i * kWidth);
    by_columns ? multiply_by_columns(part) : multiply_by_rows(part);
    for (int64_t i = 0; i < args.m; ++i) {
      finish_row(args, part.sums + i * kWidth, (batch * args.m + i) * args.n + column, part.columns);
    }
  });
}

}  // namespace wick::kernels::WICK_ISA
