// The packed, cache-blocked matrix product.
//
// A task owns a rectangle of c. For each block of k it packs a block of b, which stays in the L2 cache, and sweeps
// it with one strip of kTileRows rows of a after another, each of which stays in the L1 cache.
#include "kernels/cache.h"
#include "kernels/gemm/epilogue_simd.h"
#include "kernels/gemm/lookahead_simd.h"
#include "kernels/gemm/pack_simd.h"
#include "kernels/gemm/paths_simd.h"
#include "kernels/range.h"

namespace wick::kernels::WICK_ISA {
namespace {

constexpr int64_t kBlockFloats = 8192 * kLanes;  // of b, which take half of the usual L2 cache
constexpr int64_t kBlockDepth = 256;  // the longest chain of FMAs: the rounding error grows with its square root
constexpr int64_t kBlockColumns = 1024;
constexpr int64_t kKeptFloats = 2 * kBlockFloats;  // of b, that a worker may hold on to between tasks
constexpr int64_t kTaskRows = 96 * kTileRows;      // where each task packs b anew
constexpr int64_t kKeepingRows = 16 * kTileRows;   // where tasks find b packed
constexpr int64_t kTaskProducts = 1 << 17;         // fewer are not worth handing to another thread
constexpr int64_t kStoreCost = 16;                 // of an element of c, in products
constexpr int64_t kShallow = 16;                   // a tile of less depth is over before a fetch could arrive

// A column-major a is packed this many rows at a time, which are whole vectors. Its depth keeps a strip in L1.
constexpr int64_t kGroupRows = kTileRows * kLanes / 2;
constexpr int64_t kGroupDepth = 16 * kLanes;
// A strip this shallow that has no whole tile is a whole group high, or starting it would cost more than its products.
constexpr int64_t kNarrowDepth = 64;

// `size` items cut into nearly equal parts, at multiples of `unit`.
struct Cut {
  int64_t size;
  int64_t unit;
  int64_t parts;

  int64_t units() const { return ceil_div(size, unit); }
  int64_t begin(int64_t i) const { return i == 0 ? 0 : i >= parts ? size : smaller(size, i * units() / parts * unit); }
  Range part(int64_t i) const { return {begin(i), begin(i + 1) - begin(i)}; }
  int64_t longest() const { return ceil_div(units(), parts) * unit; }
  bool add_part() { return parts < units() && ++parts > 0; }
};

bool is_column_major(const Matrix& matrix) { return matrix.row_stride == 1 && matrix.column_stride != 1; }

// The most columns in a block of b.
int64_t widest(int64_t depth) {
  return smaller(kBlockColumns, kBlockFloats / larger(depth, 1) / kWideColumns * kWideColumns);
}

// How a product is shared out. It may depend on the number of workers, because no cut changes a sum's order.
struct Plan {
  Plan(const GemmArgs& args, int64_t workers)
      : depth{args.k, kLanes, larger(1, ceil_div(args.k, is_column_major(args.a) ? kGroupDepth : kBlockDepth))},
        columns{args.n, kWideColumns, ceil_div(args.n, widest(depth.longest()))},
        rows{args.m, is_column_major(args.a) ? kLanes : kTileRows, ceil_div(args.m, kTaskRows)},
        keeps_b(rows.parts > 1 && args.k * columns.longest() <= kKeptFloats) {
    if (keeps_b) rows.parts = ceil_div(args.m, kKeepingRows);
    // Give each worker equally many tasks. Cutting the longer side repeats the least packing, but where k is
    // short it matters more that each task writes one run of c.
    const double products =
        static_cast<double>(args.batch * args.m * args.n) * static_cast<double>(args.k + kStoreCost);
    const auto tasks = [&] { return args.batch * rows.parts * columns.parts; };
    while (tasks() % workers != 0 && tasks() < 16 * workers &&
           products >= static_cast<double>((tasks() + 1) * kTaskProducts)) {
      const bool by_rows = keeps_b || rows.longest() > smaller(columns.longest(), 4 * args.k);
      if (!(by_rows ? rows : columns).add_part() && !(by_rows ? columns : rows).add_part()) break;
    }
  }

  // One cache line more than a row, so that the rows of a tile fall into different sets of the cache.
  int64_t sums_stride() const { return columns.longest() + 16; }

  Cut depth;
  Cut columns;
  Cut rows;
  bool keeps_b;  // whether a worker keeps all k rows of its packed columns for its next task
};

// The head of a worker's part of the scratch memory.
struct Workspace {
  int64_t packed_columns;  // which columns of which matrix `b` and `bias` hold
  float* a;
  float* b;
  float* bias;
  float* sums;  // between blocks of k, in float32 whatever c is
};
constexpr int64_t kHeadFloats = 16;
static_assert(sizeof(Workspace) <= kHeadFloats * sizeof(float));

// A core can await only a dozen cache lines, so fetching all that a tile needs at once would stall it. Its steps of k
// are cut into stretches, before each of which it fetches a share.
struct Stretch {
  int64_t length;
  int64_t rows;  // of c
};

Stretch stretch_for(int64_t depth) {
  if (depth < kShallow) return {kShallow, 0};
  const int64_t rows = depth > 96 ? 2 : kTileRows;
  return {round_up(ceil_div(depth * rows, kTileRows), 2), rows};
}

// A few rows of a task's rectangle, over one block of k.
struct Strip {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  Stretch stretch;
  Left a;
  Right b;
  const float* bias;  // what joins the sums of the first block of k, and null in the others
  float* sums;
  int64_t sums_stride;
  bool is_last;   // block of k
  int64_t index;  // of its first element in c
  Lookahead next_a;
  Lookahead next_b;

  // Whether k has several blocks. If not, all strips share one strip of `sums`, for their edges.
  bool is_one_of_many() const { return bias == nullptr || !is_last; }
  int64_t stretches() const { return ceil_div(columns, kWideColumns) * larger(1, ceil_div(depth, stretch.length)); }
  Start start(int64_t column) const {
    return bias != nullptr ? Start{bias + column} : Start{sums + column, sums_stride};
  }
};

// Fetches some rows of a tile. If they are not aligned, the tile to the left has fetched their first line.
WICK_INLINE void fetch_rows(Input values, int64_t index, int64_t stride, int64_t rows) {
  const int64_t size = values.dtype == kFloat32 ? 4 : 2;
#pragma GCC unroll 1
  for (int64_t end = (index + 15) * size; rows > 0; --rows, end += stride * size) {
    for (int64_t line = 0; line < kWideColumns / 16; ++line) fetch<Cache::kL1>(values.data, end + line * 16 * size);
  }
}

// Runs the first `columns` of a strip, which are whole tiles.
[[gnu::flatten, gnu::noinline]] void run_whole_tiles(const GemmArgs& args, Strip& strip, int64_t columns) {
  const auto [length, rows] = strip.stretch;
  for (int64_t j = 0; j < columns; j += kWideColumns) {
    Tile<kTileRows, kWideVectors> tile;
    tile.clear();
    const int64_t next_sums = j + kWideColumns < columns ? j + kWideColumns : kTileRows * strip.sums_stride;
    for (int64_t p = 0, row = 0; p < strip.depth; p += length, row += rows) {
      strip.next_a.step();
      strip.next_b.step();
      if (strip.is_last) {
        fetch_rows(args.c, strip.index + row * args.n + j, args.n, rows);
        if (args.residual) fetch_rows(args.residual, strip.index + row * args.n + j, args.n, rows);
      }
      if (strip.is_one_of_many())
        fetch_rows({strip.sums}, next_sums + row * strip.sums_stride, strip.sums_stride, rows);
      Left a = strip.a;
      a.data += p * a.column_stride;
      const Right b = {strip.b.from(j).data + p * kTileColumns, kTileColumns, strip.b.panel_stride};
      tile.add_product(a, b, smaller(length, strip.depth - p));
    }
    const Start start = strip.start(j);
    tile.add(start.data, start.stride);
    strip.is_last ? finish_tile(args, tile, strip.index + j) : tile.write(strip.sums + j, strip.sums_stride);
  }
}

void run_strip(const GemmArgs& args, Strip& strip) {
  const int64_t whole = strip.rows == kTileRows ? strip.columns / kWideColumns * kWideColumns : 0;
  if (whole > 0) run_whole_tiles(args, strip, whole);
  if (whole == strip.columns) return;

  // The edges go through memory.
  const int64_t columns = strip.columns - whole;
  float* sums = strip.sums + whole;
  for (int64_t p = 0; p < strip.depth; p += strip.stretch.length) {
    strip.next_a.step();
    strip.next_b.step();
  }
  multiply(strip.rows, columns, strip.depth, strip.a, strip.b.from(whole), strip.start(whole), sums, strip.sums_stride);
  if (strip.is_last) finish_rows(args, sums, strip.sums_stride, strip.index + whole, strip.rows, columns);
}

// The micro-kernel reads a float32 row in place. Others are converted, and columns are gathered from their far strides.
Left pack_a(const Matrix& a, int64_t rows, int64_t depth, float* to) {
  if (is_column_major(a)) {
    pack_rows(transposed(a), depth, rows, to, kGroupRows);
    return {to, 1, kGroupRows};
  }
  if (a.values.dtype == kFloat32 && a.column_stride == 1) {
    return {static_cast<const float*>(a.values.data), a.row_stride, 1};
  }
  pack_rows(a, rows, depth, to, spread_stride(depth));
  return {to, spread_stride(depth), 1};
}

// Runs `rows` rows of a over one block of k, starting with `strip`. The next block of k is `next_depth` deep.
void run_block(const GemmArgs& args, const Matrix& a, int64_t rows, int64_t next_depth, float* packed_a, Strip strip) {
  const int64_t height = strip.columns < kWideColumns && strip.depth <= kNarrowDepth ? kGroupRows : kTileRows;
  const int64_t group = is_column_major(a) ? kGroupRows : height;
  const int64_t steps = (group > height ? kGroupRows / kTileRows : 1) * strip.stretches();
  for (int64_t first = 0; first < rows; first += group) {
    const int64_t end = smaller(first + group, rows);
    strip.a = pack_a(block(a, 0, first, 0), end - first, strip.depth, packed_a);
    if (end < rows && strip.depth >= kShallow) {
      strip.next_a = {block(a, 0, end, 0), smaller(group, rows - end), strip.depth, steps};
    } else if (end == rows && !strip.is_last) {
      strip.next_a = {block(a, 0, 0, strip.depth), smaller(group, rows), next_depth, steps};
    }
    for (int64_t i = first; i < end; i += height) {
      strip.rows = smaller(height, end - i);
      run_strip(args, strip);
      strip.a.data += height * strip.a.row_stride;
      strip.index += height * args.n;
      if (strip.is_one_of_many()) strip.sums += height * strip.sums_stride;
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
                   .stretch = stretch_for(depth),
                   .b = {b, kTileColumns, depth * kTileColumns},
                   .bias = i == 0 ? space.bias : nullptr,
                   .sums = space.sums,
                   .sums_stride = plan.sums_stride(),
                   .is_last = i + 1 == blocks.parts,
                   .index = (batch * args.m + row) * args.n + column};
    if (!is_packed) pack_panels(block(args.b, batch, p, column), depth, columns, b);
    if (!is_packed && !strip.is_last) {
      const int64_t steps = ceil_div(rows, kTileRows) * strip.stretches();
      strip.next_b = {block(args.b, batch, p + depth, column), next_depth, columns, steps};
    }
    run_block(args, block(args.a, batch, row, p), rows, next_depth, space.a, strip);
  }
}

}  // namespace

void blocked_gemm(const Context& context, const GemmArgs& args, int64_t last_k) {
  const Plan plan(args, context.workers());
  const int64_t width = plan.columns.longest();
  const int64_t a_floats = kGroupRows * kGroupDepth;
  const int64_t b_floats = (plan.keeps_b ? args.k : plan.depth.longest()) * width;
  const int64_t sums_floats = ((plan.depth.parts > 1 ? plan.rows.longest() : 0) + kGroupRows) * plan.sums_stride();
  const int64_t floats = kHeadFloats + a_floats + b_floats + width + sums_floats;

  const Scratch<float> memory(context, context.workers() * floats);
  for (int worker = 0; worker < context.workers(); ++worker) {
    float* own = memory.data() + worker * floats;
    float* a = own + kHeadFloats;
    *reinterpret_cast<Workspace*>(own) = {-1, a, a + a_floats, a + a_floats + b_floats,
                                          a + a_floats + b_floats + width};
  }
  context.parallel_for(args.batch * plan.columns.parts * plan.rows.parts, [&](int64_t task, int worker) {
    run_task(args, plan, last_k, task, *reinterpret_cast<Workspace*>(memory.data() + worker * floats));
  });
}

}  // namespace wick::kernels::WICK_ISA
