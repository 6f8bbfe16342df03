// The product at the nonzeros of a pattern alone: each of them is the dot product of a row of a and a column of b.
#include "kernels/gemm/pack_simd.h"
#include "kernels/sparse_gemm/blocks_simd.h"

namespace wick::kernels::WICK_ISA {
namespace {

constexpr int64_t kLongestDot = 4096;  // bounds a task's copy of its rows of a, and the chain of FMAs in a lane
constexpr RowCost kRowCost = {.start = 14, .nonzero = 1.45};

// A task's rows of the pattern, over one block of its columns.
struct Wanted {
  int64_t rows;
  Row* list;
  float* partial;  // a vector for each nonzero, whose lanes add up to its dot product so far
};

// Adds one chunk of k to the dot products. `a` is [rows, kLineWidth].
template <bool kIsFirst>
[[gnu::noinline]] void add_block(Wanted wanted, const float* a, const float* b) {
  for (int64_t i = 0; i < wanted.rows; ++i) {
    fetch_row(a, kLineWidth, wanted.list, i, wanted.rows);
    Vec row[kLineVectors];
    WICK_UNROLL
    for (int j = 0; j < kLineVectors; ++j) row[j] = load(a + wanted.list[i].index * kLineWidth + j * kLanes);
    for_each_bit(wanted.list[i].bits, [&](uint64_t column) {
      const float* line = b + column * kLineWidth;
      Vec even = kIsFirst ? row[0] * load(line) : fma(row[0], load(line), load(wanted.partial));
      Vec odd = row[1] * load(line + kLanes);
      WICK_UNROLL
      for (int j = 2; j < kLineVectors; j += 2) {
        even = fma(row[j], load(line + j * kLanes), even);
        odd = fma(row[j + 1], load(line + (j + 1) * kLanes), odd);
      }
      store(wanted.partial, even + odd);
      wanted.partial += kLanes;
    });
  }
}

// Adds up the lanes of `count` dot products, and leaves the results side by side at the start of `partial`.
void reduce(float* partial, int64_t count, Vec scale) {
  std::memset(partial + count * kLanes, 0, kLanes * kLanes * sizeof(float));
  for (int64_t i = 0; i < count; i += kLanes) {
    Vec square[kLanes];
    WICK_UNROLL
    for (int64_t lane = 0; lane < kLanes; ++lane) square[lane] = load(partial + (i + lane) * kLanes);
    transpose(square);
    WICK_UNROLL
    for (int64_t lane = 1; lane < kLanes; ++lane) square[0] += square[lane];
    store(partial + i, square[0] * scale);
  }
}

// Puts those results in their places in c, from `index` on, among zeros.
void scatter(const SampledGemmArgs& args, Wanted wanted, int64_t index, int64_t columns, float* staged) {
  std::memset(staged, 0, wanted.rows * kBlockLines * sizeof(float));
  for (int64_t i = 0; i < wanted.rows; ++i) {
    float* row = staged + wanted.list[i].index * kBlockLines;
    for_each_bit(wanted.list[i].bits, [&](uint64_t column) { row[column] = *wanted.partial++; });
  }
  with_known_dtype(args.c, [=, n = args.n, rows = wanted.rows](Output c) {
    for (int64_t i = 0; i < rows; ++i) {
      for_each_vector(columns, [=](int64_t j, int64_t lanes) {
        store(c, index + i * n + j, load(staged + i * kBlockLines + j), lanes);
      });
    }
  });
}

void run_task(const SampledGemmArgs& args, const DenseLines& b, Range rows, float* memory) {
  const int64_t depth = round_up(args.k, kLineWidth);
  float* packed_b = memory;
  float* a = packed_b + kBlockFloats;  // [chunks, rows, kLineWidth]
  float* staged = a + rows.size * depth;
  float* partial = staged + rows.size * kBlockLines;
  const Wanted wanted = {rows.size, reinterpret_cast<Row*>(partial + (rows.size * kBlockLines + kLanes) * kLanes),
                         partial};

  if (depth > args.k) std::memset(a + rows.size * (depth - kLineWidth), 0, rows.size * kLineWidth * sizeof(float));
  for (int64_t p = 0; p < args.k; p += kLineWidth) {
    pack_any_rows(block(args.a, 0, rows.begin, p), rows.size, smaller(kLineWidth, args.k - p), a + p * rows.size,
                  kLineWidth);
  }
  for (int64_t j = 0; j < args.n; j += kBlockLines) {
    const int64_t columns = smaller(kBlockLines, args.n - j);
    const int64_t index = rows.begin * args.n + j;
    const int64_t count = list_rows(args.pattern + index, args.n, rows.size, columns, wanted.list);
    for (int64_t p = 0; p < args.k; p += kLineWidth) {
      b.pack(j, p, packed_b);
      (p == 0 ? add_block<true> : add_block<false>)(wanted, a + p * rows.size, packed_b);
    }
    reduce(partial, count, Vec(args.scale));
    scatter(args, wanted, index, columns, staged);
  }
}

}  // namespace

void sampled_gemm(const Context& context, const SampledGemmArgs& args) {
  if (args.k > kLongestDot || !pays_to_skip({args.pattern, args.n, 1}, args.m, args.n, args.k, kRowCost))
    return sample_dense_product(context, args);
  const DenseLines b(context, transposed(args.b), args.n, args.k);
  const int64_t height = task_rows(args.m, context.workers());
  const int64_t floats = kBlockFloats + kLanes * kLanes +
                         height * (round_up(args.k, kLineWidth) + kBlockLines * (kLanes + 1) + kRowFloats);
  const Scratch<float> memory(context, context.workers() * floats);
  context.parallel_for(ceil_div(args.m, height), [&](int64_t task, int worker) {
    run_task(args, b, part(task, height, args.m), &memory[worker * floats]);
  });
}

}  // namespace wick::kernels::WICK_ISA
