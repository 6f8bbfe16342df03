// SIMD reductions. A long sum is a tree of short ones, which keeps it accurate and lets threads share it.
#include "kernels/cache.h"
#include "kernels/reduce/reduce.h"
#include "kernels/reduce/rows_simd.h"

namespace wick::kernels::WICK_ISA {
namespace {

constexpr int64_t kColumnChunk = 64;   // the rows of one short sum down the columns
constexpr int64_t kStripWidth = 1024;  // the columns whose running sums stay in the L1 cache

void sum_columns(Input in, int64_t rows, int64_t row_stride, int64_t columns, Vec divisor, Output out) {
  alignas(kCacheLine) float totals[kStripWidth];
  for (int64_t i = 0; i < columns; i += kLanes) store(totals + i, Vec(0));
  // Each total takes several rows at a time, or a narrow strip would wait for it to be stored and loaded again.
  constexpr int kRows = 8;
  int64_t r = 0;
  for (; in.dtype == kFloat32 && r + kRows <= rows; r += kRows) {
    const Input first = {(in + r * row_stride).data, kFloat32};
    for_each_vector(columns, [&, first](int64_t i, int64_t n) {
      Vec sum = load(first, i, n);
      WICK_UNROLL
      for (int k = 1; k < kRows; ++k) sum += load(first, k * row_stride + i, n);
      store(totals + i, load(totals + i) + sum);
    });
  }
  for (; r < rows; ++r) {
    const Input row = in + r * row_stride;
    for_each_vector(columns, [&, row](int64_t i, int64_t n) { store(totals + i, load(totals + i) + load(row, i, n)); });
  }
  for_each_vector(columns, [&](int64_t i, int64_t n) { store(out, i, load(totals + i) / divisor, n); });
}

// Sums each of the `chunks` pieces of the middle dimension, giving [outer, chunks, inner].
void sum_chunks(const Context& context, const SumArgs& args, int64_t chunk, int64_t chunks) {
  const int64_t strips = ceil_div(args.inner, kStripWidth);
  const int64_t grain = rows_per_task(smaller(args.size, chunk) * smaller(args.inner, kStripWidth));
  context.parallel_ranges(args.outer * chunks * strips, grain, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t piece = i / strips;
      const int64_t column = i % strips * kStripWidth;
      const int64_t first = piece % chunks * chunk;
      const int64_t count = smaller(chunk, args.size - first);
      const Input in = args.in + ((piece / chunks * args.size + first) * args.inner + column);
      const Output out = args.out + (piece * args.inner + column);
      if (args.inner == 1) {
        out.set(0, sum_row(in, count) / args.divisor);
      } else {
        sum_columns(in, count, args.inner, smaller(kStripWidth, args.inner - column), Vec(args.divisor), out);
      }
    }
  });
}

// The first element of a row for which `matches` holds, or `size`.
template <class Test>
int64_t find_first(Input row, int64_t size, Test matches) {
  for (int64_t i = 0; i < size; i += kLanes) {
    const int lane = first_set(matches(load(row, i, smaller(kLanes, size - i))));
    if (lane < kLanes) return smaller(i + lane, size);
  }
  return size;
}

// The first NaN of a row, or else the first of its largest elements. Only the block that has it is read twice.
int64_t find_largest(Input row, int64_t size) {
  constexpr int64_t kBlock = 1024;
  float best = -kInfinity;
  int64_t start = 0;
  for (int64_t first = 0; first < size; first += kBlock) {
    Vec largest(-kInfinity);
    Vec magnitude(0);  // which only a NaN makes NaN
    with_known_dtype(row + first, [&](Input block) {
      for_each_vector(smaller(kBlock, size - first), [&](int64_t i, int64_t n) {
        const Vec x = load(block, i, n);
        largest = max(pad(x, n, -kInfinity), largest);
        magnitude += abs(x);
      });
    });
    const auto is_nan = [](Vec x) { return x != x; };  // NOLINT(misc-redundant-expression)
    if (first_set(is_nan(magnitude)) < kLanes) return first + find_first(row + first, size - first, is_nan);
    if (const float own = max_lanes(largest); own > best) {
      best = own;
      start = first;
    }
  }
  return start + find_first(row + start, size - start, [best](Vec x) { return x == Vec(best); });
}

}  // namespace

void reduce_sum(const Context& context, const SumArgs& args) {
  const int64_t chunk = args.inner == 1 ? kRowChunk : kColumnChunk;
  if (args.size <= chunk) return sum_chunks(context, args, chunk, 1);

  const int64_t chunks = ceil_div(args.size, chunk);
  const Scratch<float> partial(context, args.outer * chunks * args.inner);
  sum_chunks(context, {args.outer, args.size, args.inner, args.in, {partial.data()}}, chunk, chunks);
  reduce_sum(context, {args.outer, chunks, args.inner, {partial.data()}, args.out, args.divisor});
}

void reduce_max(const Context& context, const MaxArgs& args) {
  context.parallel_ranges(args.outer, rows_per_task(args.size), [&](int64_t begin, int64_t end) {
    for (int64_t r = begin; r < end; ++r) {
      const Input row = args.in + r * args.size;
      const int64_t best = find_largest(row, args.size);
      args.indices[r] = best;
      std::memcpy((args.values + r).data, (row + best).data, element_size(row.dtype));
    }
  });
}

}  // namespace wick::kernels::WICK_ISA
