// Products of a few rows with a row-major b, as in decoding with GPT-2's weights. Packing b would cost more than using
// it, so its rows are read in place, once, and added to sums that stay in the L1 cache.
#include "kernels/carry.h"
#include "kernels/gemm/epilogue_simd.h"
#include "kernels/gemm/pack_simd.h"
#include "kernels/gemm/paths_simd.h"
#include "kernels/gemm/streams_simd.h"

namespace wick::kernels::WICK_ISA {
namespace {

constexpr int64_t kFewestTaskProducts = 1 << 15;
constexpr int64_t kMostColumns = 4096;  // of a task
constexpr int64_t kMostSlices = 8;
constexpr int64_t kShortestSlice = 64;

// All rows of a, packed, and a task's part of b.
struct Part {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  const float* a;
  int64_t a_stride;
  Matrix b;
  float* sums;
  int64_t sums_stride;
  float* carried;
};

// Adds `Depth` rows of b, from row p on at distances of `step` and each times its value of a, to one row of the sums.
template <int Depth>
void add_rows(const Part& part, int64_t row, int64_t p, int64_t step, Ahead ahead) {
  Vec factors[Depth];
  for (int i = 0; i < Depth; ++i) factors[i] = Vec(part.a[row * part.a_stride + p + i * step]);
  float* sums = part.sums + row * part.sums_stride;
  const int64_t stride = step * part.b.row_stride;
  with_known_dtype(part.b.values + p * part.b.row_stride, [&](Input b) {
    for_each_vector(part.columns, [&](int64_t j, int64_t count) {
      Vec sum = load(sums + j);
      for (int i = 0; i < Depth; ++i) {
        fetch((b + i * stride).data, ahead.offset);
        sum = fma(factors[i], load(b, i * stride + j, count), sum);
      }
      store(sums + j, sum);
      ahead.offset += ahead.step;
    });
  });
}

// Each row of a takes a pass over the same rows of b.
void add_product(const Part& part) {
  const int64_t step = part.depth / kStreams;
  const int64_t size = element_size(part.b.values.dtype);
  const bool is_one_run = part.rows == 1 && part.columns == part.b.row_stride;
  const int64_t share = ceil_div(kLanes * size, part.rows);
  Carry carry(part.sums, part.rows, part.columns, part.sums_stride, part.carried);
  for (int64_t p = 0; p < step; ++p) {
    carry.step();
    Ahead ahead = {is_one_run ? kAheadBytes : part.b.row_stride * size, share};
    for (int64_t i = 0; i < part.rows; ++i, ahead.offset += part.columns / kLanes * share) {
      add_rows<kStreams>(part, i, p, step, ahead);
    }
  }
  for (int64_t p = step * kStreams; p < part.depth; ++p) {
    for (int64_t i = 0; i < part.rows; ++i) add_rows<1>(part, i, p, 0, {});
  }
  carry.finish();
}

// How a product is shared out. Long runs of b are the fastest to read, so k is cut before the columns are. That sets
// the order of the sums, and so depends on the shape alone.
struct Plan {
  Plan(const GemmArgs& args, int64_t workers) {
    const int64_t most_tasks = larger(1, args.m * args.n * args.k / kFewestTaskProducts);
    const int64_t most_slices = smaller(kMostSlices, smaller(args.k / (args.m * kShortestSlice), most_tasks));
    while (args.batch == 1 && args.n <= kMostColumns && 2 * slices <= most_slices) slices *= 2;
    const int64_t needed = ceil_div(args.n, kMostColumns);
    const int64_t even = smaller(round_up(needed, ceil_div(workers, args.batch * slices)), most_tasks / slices);
    width = round_up(ceil_div(args.n, larger(needed, even)), kLanes);
    parts = ceil_div(args.n, width);
  }

  int64_t slices = 1;  // of k
  int64_t width;
  int64_t parts;  // of n
};

}  // namespace

void thin_gemm(const Context& context, const GemmArgs& args) {
  const Plan plan(args, context.workers());
  const int64_t a_stride = spread_stride(args.k);
  const int64_t sums_stride = spread_stride(plan.width);
  const int64_t sums_floats = args.m * sums_stride;
  const int64_t a_floats = args.batch * args.m * a_stride;
  const int64_t all_floats = (plan.slices > 1 ? plan.parts * plan.slices : context.workers()) * sums_floats;
  const int64_t carried_floats = Carry::room(ceil_div(args.k, plan.slices) / kStreams, args.m * plan.width);
  const Scratch<float> memory(context, a_floats + all_floats + context.workers() * carried_floats);
  float* const all_sums = memory.data() + a_floats;
  for (int64_t batch = 0; batch < args.batch; ++batch) {
    pack_rows(block(args.a, batch, 0, 0), args.m, args.k, memory.data() + batch * args.m * a_stride, a_stride);
  }
  const auto finish = [&](float* sums, int64_t batch, int64_t row, int64_t column) {
    finish_row(args, sums, (batch * args.m + row) * args.n + column, smaller(plan.width, args.n - column));
  };

  context.parallel_for(args.batch * plan.parts * plan.slices, [&](int64_t task, int worker) {
    int64_t batch = task;
    const int64_t slice = take(batch, plan.slices);
    const int64_t column = take(batch, plan.parts) * plan.width;
    const int64_t first = slice * args.k / plan.slices;
    const Part part = {.rows = args.m,
                       .columns = smaller(plan.width, args.n - column),
                       .depth = (slice + 1) * args.k / plan.slices - first,
                       .a = memory.data() + batch * args.m * a_stride + first,
                       .a_stride = a_stride,
                       .b = block(args.b, batch, first, column),
                       .sums = all_sums + (plan.slices > 1 ? task : worker) * sums_floats,
                       .sums_stride = sums_stride,
                       .carried = all_sums + all_floats + worker * carried_floats};
    std::memset(part.sums, 0, sums_floats * sizeof(float));
    for (int64_t i = 0; slice == 0 && args.bias && i < args.m; ++i) {
      pack_bias(args, column, part.columns, part.sums + i * sums_stride);
    }
    add_product(part);
    for (int64_t i = 0; plan.slices == 1 && i < args.m; ++i) finish(part.sums + i * sums_stride, batch, i, column);
  });
  if (plan.slices == 1) return;

  context.parallel_ranges(
      plan.parts * args.m, rows_per_task(plan.slices * plan.width), [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) {
          float* sums = all_sums + i / args.m * plan.slices * sums_floats + i % args.m * sums_stride;
          for (int64_t j = 0; j < plan.width; j += kLanes) {
            Vec sum = load(sums + j);
            for (int64_t slice = 1; slice < plan.slices; ++slice) sum += load(sums + slice * sums_floats + j);
            store(sums + j, sum);
          }
          finish(sums, 0, i % args.m, i / args.m * plan.width);
        }
      });
}

}  // namespace wick::kernels::WICK_ISA
