// The packed, cache-blocked matrix product.
//
// A task owns a rectangle of c. For each block of k it packs a block of b, which stays in the L2 cache, and sweeps
// it with one strip of kTileRows rows of a after another, each of which stays in the L1 cache.
#include "kernels/gemm/epilogue_simd.h"
#include "kernels/gemm/pack_simd.h"
#include "kernels/gemm/paths_simd.h"

namespace wick::kernels::WICK_ISA {
namespace {

constexpr int64_t kBlockDepth = 256;
constexpr int64_t kBlockFloats = 65536;           // of b: half of a 512 KB L2 cache
constexpr int64_t kBlockColumns = 512;            // at most, however small k is
constexpr int64_t kKeptFloats = 1 << 20;          // of b, that a worker may hold on to between tasks
constexpr int64_t kGroupRows = 8 * kTileRows;     // of a column-major a, packed at once to use whole cache lines
constexpr int64_t kTaskRows = 64 * kTileRows;     // where each task packs b anew
constexpr int64_t kKeepingRows = 16 * kTileRows;  // where tasks find b packed
constexpr int64_t kTaskProducts = 1 << 16;        // fewer are not worth handing to another thread
constexpr int64_t kLineBytes = 64;

// `size` items cut into nearly equal parts, at multiples of `unit`.
struct Cut {
  int64_t size;
  int64_t unit;
  int64_t parts;

  int64_t units() const { return ceil_div(size, unit); }
  int64_t begin(int64_t part) const { return smaller(size, part * units() / parts * unit); }
  int64_t longest() const { return ceil_div(units(), parts) * unit; }
  bool add_part() { return parts < units() && ++parts > 0; }
};

// How a product is shared out. It may depend on the number of workers, because no cut changes a sum's order.
struct Plan {
  Plan(const GemmArgs& args, int64_t workers)
      : depth{args.k, kLanes, larger(1, ceil_div(args.k, kBlockDepth))},
        columns{args.n, kTileColumns, ceil_div(args.n, widest_block(depth.longest()))},
        rows{args.m, kTileRows, ceil_div(args.m, kTaskRows)},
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

  static int64_t widest_block(int64_t block_depth) {
    return smaller(kBlockColumns, kBlockFloats / larger(block_depth, 1) / kTileColumns * kTileColumns);
  }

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

// Rows of memory to fetch into the cache while the micro-kernel runs.
struct Lookahead {
  const char* data = nullptr;
  int64_t stride = 0;

  Lookahead() = default;
  Lookahead(Input values, int64_t row_stride)
      : data(static_cast<const char*>(values.data)), stride(row_stride * element_size(values.dtype)) {}

  WICK_INLINE void fetch(int64_t byte) const {
    for (int64_t i = 0; i < kTileRows; ++i) __builtin_prefetch(data + i * stride + byte);
  }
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
  int64_t next_a_bytes;
};

// Runs the first `columns` of a strip, which are whole tiles.
[[gnu::flatten, gnu::noinline]] void run_whole_tiles(const GemmArgs& args, const Strip& strip, int64_t columns) {
  const Lookahead c(args.c + strip.index, args.n);
  const Lookahead residual = args.residual ? Lookahead(args.residual + strip.index, args.n) : Lookahead();
  const int64_t c_size = element_size(args.c.dtype);
  const int64_t residual_size = element_size(args.residual.dtype);
  const float* b = strip.b.data;
  int64_t fetched = 0;
  for (int64_t j = 0; j < columns; j += kTileColumns, b += strip.b.panel_stride) {
    for (; fetched * columns < strip.next_a_bytes * (j + kTileColumns); fetched += kLineBytes) {
      strip.next_a.fetch(fetched);
    }
    if (strip.is_last) {
      c.fetch((j + kTileColumns - 1) * c_size);
      if (args.residual) residual.fetch((j + kTileColumns - 1) * residual_size);
    }
    Tile<kTileRows, kTileVectors> tile;
    strip.bias != nullptr ? tile.read(strip.bias + j, 0) : tile.read(strip.sums + j, strip.sums_stride);
    tile.add_product(strip.a, b, kTileColumns, strip.depth);
    strip.is_last ? finish_tile(args, tile, strip.index + j) : tile.write(strip.sums + j, strip.sums_stride);
  }
}

void run_strip(const GemmArgs& args, const Strip& strip) {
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

// Points the strip at rows `row` and on of `a`, packed if need be.
void prepare_a(const Matrix& a, int64_t row, int64_t rows, float* packed, Strip& strip) {
  const Matrix from = block(a, 0, row, 0);
  strip.next_a_bytes = 0;
  if (a.row_stride == 1 && a.column_stride != 1) {
    if (row % kGroupRows == 0) pack_strips(from, smaller(kGroupRows, rows - row), strip.depth, packed);
    strip.a = {packed + row % kGroupRows / kTileRows * strip.depth * kLanes, 1, kLanes};
    return;
  }
  if (a.values.dtype == kFloat32 && a.column_stride == 1) {
    strip.a = {static_cast<const float*>(from.values.data), a.row_stride, 1};
  } else {
    pack_rows(from, strip.rows, strip.depth, packed, kBlockDepth);
    strip.a = {packed, kBlockDepth, 1};
  }
  if (a.column_stride == 1 && row + 2 * kTileRows <= rows) {
    strip.next_a = {block(from, 0, kTileRows, 0).values, a.row_stride};
    strip.next_a_bytes = strip.depth * element_size(a.values.dtype);
  }
}

void run_task(const GemmArgs& args, const Plan& plan, int64_t task, Workspace& space) {
  const int64_t which_columns = task / plan.rows.parts;
  const int64_t batch = which_columns / plan.columns.parts;
  const int64_t row = plan.rows.begin(task % plan.rows.parts);
  const int64_t rows = plan.rows.begin(task % plan.rows.parts + 1) - row;
  const int64_t column = plan.columns.begin(which_columns % plan.columns.parts);
  const int64_t width = plan.columns.longest();
  const bool is_packed = plan.keeps_b && space.packed_columns == which_columns;
  space.packed_columns = which_columns;

  Strip strip{};
  strip.columns = plan.columns.begin(which_columns % plan.columns.parts + 1) - column;
  strip.sums_stride = width + kTileColumns;
  if (!is_packed) pack_bias(args, column, strip.columns, space.bias);

  for (int64_t part = 0; part < plan.depth.parts; ++part) {
    const int64_t p = plan.depth.begin(part);
    float* b = space.b + (plan.keeps_b ? p * width : 0);
    strip.depth = plan.depth.begin(part + 1) - p;
    strip.b = {b, kTileColumns, strip.depth * kTileColumns};
    strip.bias = part == 0 ? space.bias : nullptr;
    strip.is_last = part + 1 == plan.depth.parts;
    if (!is_packed) pack_panels(block(args.b, batch, p, column), strip.depth, strip.columns, b);

    const Matrix a = block(args.a, batch, row, p);
    for (int64_t i = 0; i < rows; i += kTileRows) {
      strip.rows = smaller(kTileRows, rows - i);
      strip.sums = space.sums + (plan.depth.parts > 1 ? i * strip.sums_stride : 0);
      strip.index = (batch * args.m + row + i) * args.n + column;
      prepare_a(a, i, rows, space.a, strip);
      run_strip(args, strip);
    }
  }
}

}  // namespace

void blocked_gemm(const Context& context, const GemmArgs& args) {
  const Plan plan(args, context.workers());
  const int64_t width = plan.columns.longest();
  const int64_t a_floats = kGroupRows / kTileRows * kLanes * kBlockDepth;
  const int64_t b_floats = (plan.keeps_b ? args.k : plan.depth.longest()) * width;
  const int64_t sums_floats = (plan.depth.parts > 1 ? plan.rows.longest() : kTileRows) * (width + kTileColumns);
  const int64_t floats = a_floats + b_floats + width + sums_floats;

  const Scratch<float> memory(context, context.workers() * floats);
  const Scratch<Workspace> spaces(context, context.workers());
  for (int worker = 0; worker < context.workers(); ++worker) {
    float* a = memory.data() + worker * floats;
    spaces[worker] = {-1, a, a + a_floats, a + a_floats + b_floats, a + a_floats + b_floats + width};
  }
  context.parallel_for(args.batch * plan.columns.parts * plan.rows.parts,
                       [&](int64_t task, int worker) { run_task(args, plan, task, spaces[worker]); });
}

}  // namespace wick::kernels::WICK_ISA
