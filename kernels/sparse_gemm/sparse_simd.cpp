// The product of a matrix that is mostly zeros with a dense one: each nonzero adds a line of b to its row's sums.
#include "kernels/gemm/epilogue_simd.h"
#include "kernels/gemm/pack_simd.h"
#include "kernels/gemm/paths_simd.h"
#include "kernels/sparse_gemm/blocks_simd.h"

namespace wick::kernels::WICK_ISA {
namespace {

constexpr int64_t kTaskColumns = 256;
constexpr RowCost kRowCost = {.start = 12, .nonzero = 1.15};

// A task's rows of a, over one block of k.
struct Factors {
  int64_t rows;
  float* values;  // [rows, kBlockLines]
  Row* list;
};

// Adds the product with one block of b to `sums`, which is [rows, kLineWidth]. The terms in `forced` are never skipped.
[[gnu::noinline]] void add_block(Factors a, uint64_t forced, const float* b, float* sums) {
  for (int64_t i = 0; i < a.rows; ++i) {
    fetch_row(sums, kLineWidth, a.list, i, a.rows);
    const auto [bits, row] = a.list[i];
    const float* values = a.values + row * kBlockLines;
    Vec own[kLineVectors];
    WICK_UNROLL
    for (Vec& sum : own) sum = Vec(0);
    for_each_bit(bits | forced, [&](uint64_t p) {
      const Vec factor(values[p]);
      const float* line = b + p * kLineWidth;
      WICK_UNROLL
      for (int j = 0; j < kLineVectors; ++j) own[j] = fma(factor, load(line + j * kLanes), own[j]);
    });
    float* total = sums + row * kLineWidth;
    WICK_UNROLL
    for (int j = 0; j < kLineVectors; ++j) store(total + j * kLanes, own[j] + load(total + j * kLanes));
  }
}

void run_task(const GemmArgs& args, const DenseLines& b, Range rows, Range columns, float* memory) {
  const int64_t chunks = ceil_div(columns.size, kLineWidth);
  float* packed_b = memory;
  float* sums = packed_b + kBlockFloats;  // [chunks, rows, kLineWidth]
  float* values = sums + rows.size * kTaskColumns;
  const Factors a = {rows.size, values, reinterpret_cast<Row*>(values + rows.size * kBlockLines)};

  for (int64_t chunk = 0; chunk < chunks; ++chunk) {
    const Range own = part(chunk, kLineWidth, columns.size);
    alignas(kCacheLine) float bias[kLineWidth] = {};
    pack_bias(args, columns.begin + own.begin, own.size, bias);
    pack_rows({{bias}, 0, 1}, rows.size, kLineWidth, sums + own.begin * rows.size, kLineWidth);
  }
  for (int64_t p = 0; p < args.k; p += kBlockLines) {
    const int64_t depth = smaller(kBlockLines, args.k - p);
    pack_any_rows(block(args.a, 0, rows.begin, p), rows.size, depth, a.values, kBlockLines);
    list_rows({a.values}, kBlockLines, rows.size, depth, a.list);
    for (int64_t j = 0; j < columns.size; j += kLineWidth) {
      // Zero times infinity is NaN, so such a block has no term to skip.
      const uint64_t forced = b.pack(p, columns.begin + j, packed_b) ? 0 : ~uint64_t{0} >> (kBlockLines - depth);
      add_block(a, forced, packed_b, sums + j * rows.size);
    }
  }
  for (int64_t j = 0; j < columns.size; j += kLineWidth) {
    finish_rows(args, sums + j * rows.size, kLineWidth, rows.begin * args.n + columns.begin + j, rows.size,
                smaller(kLineWidth, columns.size - j));
  }
}

}  // namespace

void sparse_gemm(const Context& context, const GemmArgs& args) {
  if (args.batch != 1 || args.k > kLongestDepth || !pays_to_skip(args.a, args.m, args.k, args.n, kRowCost))
    return gemm(context, args);
  const DenseLines b(context, args.b, args.k, args.n);
  const int64_t height = task_rows(args.m, context.workers());
  const int64_t across = ceil_div(args.n, kTaskColumns);
  const int64_t floats = kBlockFloats + height * (kTaskColumns + kBlockLines + kRowFloats);
  const Scratch<float> memory(context, context.workers() * floats);
  context.parallel_for(ceil_div(args.m, height) * across, [&](int64_t task, int worker) {
    run_task(args, b, part(task / across, height, args.m), part(task % across, kTaskColumns, args.n),
             &memory[worker * floats]);
  });
}

}  // namespace wick::kernels::WICK_ISA
