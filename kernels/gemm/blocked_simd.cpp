// The packed, cache-blocked matrix product.
//
// A task owns a rectangle of c. For each block of k it packs a block of b, which stays in the L2 cache, and sweeps
// it with one strip of kTileRows rows of a after another, each of which stays in the L1 cache.
#include "kernels/gemm/epilogue_simd.h"
#include "kernels/gemm/lookahead_simd.h"
#include "kernels/gemm/pack_simd.h"
#include "kernels/gemm/paths_simd.h"

namespace wick::kernels::WICK_ISA {
namespace {

// A block of b takes half of a 512 KB L2 cache.
constexpr int64_t kBlockDepth = 256;
constexpr int64_t kBlockColumns = 256;
constexpr int64_t kKeptFloats = 4 * kBlockDepth * kBlockColumns;  // of b, that a worker may hold on to between tasks
constexpr int64_t kTaskRows = 64 * kTileRows;                     // where each task packs b anew
constexpr int64_t kKeepingRows = 16 * kTileRows;                  // where tasks find b packed
constexpr int64_t kTaskProducts = 1 << 16;                        // fewer are not worth handing to another thread

// A column-major a is packed this many rows at a time, which are whole vectors. Half the depth keeps them in L1.
constexpr int64_t kGroupRows = kTileRows * kLanes / 2;
constexpr int64_t kGroupDepth = kBlockDepth / 2;

// `size` items cut into nearly equal parts, at multiples of `unit`.
struct Cut {
  struct Part {
    int64_t begin;
    int64_t size;
  };

  int64_t size;
  int64_t unit;
  int64_t parts;

  int64_t units() const { return ceil_div(size, unit); }
  int64_t begin(int64_t i) const { return smaller(size, i * units() / parts * unit); }
  Part part(int64_t i) const { return {begin(i), begin(i + 1) - begin(i)}; }
  int64_t longest() const { return ceil_div(units(), parts) * unit; }
  bool add_part() { return parts < units() && ++parts > 0; }
};

bool is_column_major(const Matrix& matrix) { return matrix.row_stride == 1 && matrix.column_stride != 1; }

// How a product is shared out. It may depend on the number of workers, because no cut changes a sum's order.
struct Plan {
  Plan(const GemmArgs& args, int64_t workers)
      : depth{args.k, kLanes, larger(1, ceil_div(args.k, is_column_major(args.a) ? kGroupDepth : kBlockDepth))},
        columns{args.n, kTileColumns, ceil_div(args.n, kBlockColumns)},
        rows{args.m, is_column_major(args.a) ? kLanes : kTileRows, ceil_div(args.m, kTaskRows)},
        keeps_b(rows.parts > 1 && args.k * columns.longest() <= kKeptFloats) {
    if (keeps_b) rows.parts = ceil_div(args.m, kKeepingRows);
    // Give each worker equally many tasks. Cutting the longer side repeats the least packing.
    const double products = static_cast<double>(args.batch * args.m * args.n) * static_cast<double>(args.k);
    const auto tasks = [&] { return args.batch * rows.parts * columns.parts; };
    while (tasks() % workers != 0 && tasks() < 16 * workers &&
           products >= static_cast<double>((tasks() + 1) * kTaskProducts)) {
      if (!(keeps_b || rows.longest() > columns.longest() ? rows : columns).add_part()) break;
    }
  }

  // One cache line more than a row, so that the rows of a tile fall into different sets of the cache.
  int64_t sums_stride() const { return columns.longest() + kTileColumns; }

  Cut depth;
  Cut columns;
  Cut rows;
  bool keeps_b;  // whether a worker keeps all k rows of its packed columns for its next task
};

// A worker's part of the scratch memory.
struct Workspace {
  int64_t packed_columns;  // which columns of which matrix `b` and `bias` hold
  float* a;
  float* b;
  float* bias;
  float* sums;  // between blocks of k, in float32 whatever c is
};

// Up to kTileRows rows of a task's rectangle, over one block of k.
struct Strip {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  Left a;
  Right b;
  const float* bias;  // where the sums start in the first block of k, and null in the others
  float* sums;
  int64_t sums_stride;
  bool is_last;   // block of k
  int64_t index;  // of its first element in c
  Lookahead next_a;
  Lookahead next_b;

  // Whether k has several blocks. If not, all strips share one strip of `sums`, for their edges.
  bool is_one_of_many() const { return bias == nullptr || !is_last; }
};

// Fetches the end of each row of a tile. The tile to its left has fetched the start.
WICK_INLINE void prefetch_tile(Input values, int64_t index, int64_t stride) {
  const int64_t size = values.dtype == kFloat32 ? 4 : 2;
  const char* last = static_cast<const char*>(values.data) + (index + kTileColumns - 1) * size;
  for (int64_t i = 0; i < kTileRows; ++i) __builtin_prefetch(last + i * stride * size);
}

// Runs the first `columns` of a strip, which are whole tiles.
[[gnu::flatten, gnu::noinline]] void run_whole_tiles(const GemmArgs& args, Strip& strip, int64_t columns) {
  const float* b = strip.b.data;
  for (int64_t j = 0; j < columns; j += kTileColumns, b += strip.b.panel_stride) {
    Tile<kTileRows, kTileVectors> tile;
    strip.bias != nullptr ? tile.read(strip.bias + j, 0) : tile.read(strip.sums + j, strip.sums_stride);
    strip.next_a.step();
    strip.next_b.step();
    if (strip.is_last) {
      prefetch_tile(args.c, strip.index + j, args.n);
      if (args.residual) prefetch_tile(args.residual, strip.index + j, args.n);
    }
    if (strip.is_one_of_many()) prefetch_tile({strip.sums}, j + kTileColumns, strip.sums_stride);
    tile.add_product(strip.a, b, kTileColumns, strip.depth);
    strip.is_last ? finish_tile(args, tile, strip.index + j) : tile.write(strip.sums + j, strip.sums_stride);
  }
}

void run_strip(const GemmArgs& args, Strip& strip) {
  const int64_t whole = strip.rows == kTileRows ? strip.columns / kTileColumns * kTileColumns : 0;
  if (whole > 0) run_whole_tiles(args, strip, whole);
  if (whole == strip.columns) return;

  // The edges go through memory.
  const int64_t columns = strip.columns - whole;
  float* sums = strip.sums + whole;
  if (strip.bias != nullptr) pack_rows({{strip.bias + whole}, 0, 1}, strip.rows, columns, sums, strip.sums_stride);
  Right b = strip.b;
  b.data += whole / kTileColumns * b.panel_stride;
  multiply(strip.rows, columns, strip.depth, strip.a, b, sums, sums, strip.sums_stride);
  for (int64_t i = 0; strip.is_last && i < strip.rows; ++i) {
    finish_row(args, sums + i * strip.sums_stride, strip.index + i * args.n + whole, columns);
  }
}

// The micro-kernel reads a float32 row in place. Others are converted, and columns are gathered from their far strides.
Left pack_a(const Matrix& a, int64_t rows, int64_t depth, float* to) {
  if (is_column_major(a)) {
    pack_rows(transposed(a), depth, rows, to, kGroupRows);
    return {to, 1, kGroupRows};
  }
  // Rows that lie a multiple of 4 KB apart would crowd into the same sets of the L1 cache.
  if (a.values.dtype == kFloat32 && a.column_stride == 1 && a.row_stride % 1024 != 0) {
    return {static_cast<const float*>(a.values.data), a.row_stride, 1};
  }
  pack_rows(a, rows, depth, to, kBlockDepth + kTileColumns);
  return {to, kBlockDepth + kTileColumns, 1};
}

// Runs `rows` rows of a over one block of k, starting with `strip`. The next block of k is `next_depth` deep.
void run_block(const GemmArgs& args, const Matrix& a, int64_t rows, int64_t next_depth, float* packed_a, Strip strip) {
  const int64_t group = is_column_major(a) ? kGroupRows : kTileRows;
  const int64_t tiles = group / kTileRows * ceil_div(strip.columns, kTileColumns);
  for (int64_t first = 0; first < rows; first += group) {
    const int64_t end = smaller(first + group, rows);
    strip.a = pack_a(block(a, 0, first, 0), end - first, strip.depth, packed_a);
    if (end < rows) {
      strip.next_a = {block(a, 0, end, 0), smaller(group, rows - end), strip.depth, tiles};
    } else if (!strip.is_last) {
      strip.next_a = {block(a, 0, 0, strip.depth), smaller(group, rows), next_depth, tiles};
    }
    for (int64_t i = first; i < end; i += kTileRows) {
      strip.rows = smaller(kTileRows, end - i);
      run_strip(args, strip);
      strip.a.data += kTileRows * strip.a.row_stride;
      strip.index += kTileRows * args.n;
      if (strip.is_one_of_many()) strip.sums += kTileRows * strip.sums_stride;
    }
  }
}

void run_task(const GemmArgs& args, const Plan& plan, int64_t last_k, int64_t task, Workspace& space) {
  const int64_t which_columns = task / plan.rows.parts;
  const int64_t batch = which_columns / plan.columns.parts;
  const auto [row, rows] = plan.rows.part(task % plan.rows.parts);
  const auto [column, columns] = plan.columns.part(which_columns % plan.columns.parts);
  const Cut blocks = {batch + 1 < args.batch ? args.k : last_k, kLanes, plan.depth.parts};
  const bool is_packed = plan.keeps_b && space.packed_columns == which_columns;
  space.packed_columns = which_columns;
  if (!is_packed) pack_bias(args, column, columns, space.bias);

  for (int64_t i = 0; i < blocks.parts; ++i) {
    const auto [p, depth] = blocks.part(i);
    const int64_t next_depth = blocks.part(i + 1).size;
    float* b = space.b + (plan.keeps_b ? p * plan.columns.longest() : 0);
    Strip strip = {.columns = columns,
                   .depth = depth,
                   .b = {b, kTileColumns, depth * kTileColumns},
                   .bias = i == 0 ? space.bias : nullptr,
                   .sums = space.sums,
                   .sums_stride = plan.sums_stride(),
                   .is_last = i + 1 == blocks.parts,
                   .index = (batch * args.m + row) * args.n + column};
    if (!is_packed) pack_b(args, block(args.b, batch, p, column), depth, columns, b);
    if (!is_packed && !strip.is_last) {
      const int64_t tiles = ceil_div(rows, kTileRows) * ceil_div(columns, kTileColumns);
      strip.next_b = {block(args.b, batch, p + depth, column), next_depth, columns, tiles};
    }
    run_block(args, block(args.a, batch, row, p), rows, next_depth, space.a, strip);
  }
}

}  // namespace

void blocked_gemm(const Context& context, const GemmArgs& args, int64_t last_k) {
  const Plan plan(args, context.workers());
  const int64_t width = plan.columns.longest();
  const int64_t a_floats = kGroupRows * kBlockDepth;
  const int64_t b_floats = (plan.keeps_b ? args.k : plan.depth.longest()) * width;
  const int64_t sums_floats = ((plan.depth.parts > 1 ? plan.rows.longest() : 0) + kTileRows) * plan.sums_stride();
  const int64_t floats = a_floats + b_floats + width + sums_floats;

  const Scratch<float> memory(context, context.workers() * floats);
  const Scratch<Workspace> spaces(context, context.workers());
  for (int worker = 0; worker < context.workers(); ++worker) {
    float* a = memory.data() + worker * floats;
    spaces[worker] = {-1, a, a + a_floats, a + a_floats + b_floats, a + a_floats + b_floats + width};
  }
  context.parallel_for(args.batch * plan.columns.parts * plan.rows.parts,
                       [&](int64_t task, int worker) { run_task(args, plan, last_k, task, spaces[worker]); });
}

}  // namespace wick::kernels::WICK_ISA
