// Winograd's convolution, and its input's gradient, which is one with the filters flipped.
//
// Spreading makes a weight four times as large, and an image over twice. So only the smaller of the two is spread
// beforehand. Tasks spread their part of the other as they go, and use it while it is in their cache.
#include "kernels/conv/variants.h"
#include "kernels/conv/winograd/transforms_simd.h"

namespace wick::kernels::WICK_ISA::winograd {
namespace {

// The most tiles of a task that spreads its own, and of one that spreads its own filters.
constexpr int64_t kOwnTiles = 4 * kTileRows;
constexpr int64_t kSharedTiles = 11 * kTileRows;

struct Problem {
  int64_t tiles;
  Input source;
  TiledImages from;
  Filters filters;
  Input bias;
  Output target;
  TiledImages to;

  // Inputs are taken in blocks, and outputs in panels as wide as the register tile.
  int64_t depth() const { return round_up(ceil_div(from.channels, blocks()), kLanes); }
  int64_t blocks() const { return ceil_div(from.channels, kWidestBlock); }
  int64_t panels() const { return ceil_div(to.channels, kTileColumns); }
  Range inputs(int64_t block) const { return part(block, depth(), from.channels); }
  Range outputs(int64_t panel) const { return part(panel, kTileColumns, to.channels); }
};

// How many tiles a task takes. That changes no sum, so it may suit the number of workers.
int64_t tiles_per_task(int64_t tiles, int64_t most, int64_t tasks_for_each, int64_t workers) {
  int64_t parts = ceil_div(tiles, most);
  while (parts * tasks_for_each % workers != 0 && parts * tasks_for_each < 8 * workers &&
         tiles >= (parts + 1) * kTileRows) {
    ++parts;
  }
  return round_up(ceil_div(tiles, parts), parts >= 8 * workers ? kTileRows : 1);
}

bool share_filters(const Context& context, const Problem& p) {
  const int64_t blocks = p.blocks();
  Points filters = {p.depth(), kTileColumns};
  const Scratch<float> shared(context, filters.floats(p.panels() * blocks));
  filters.data = shared.data();
  context.parallel_for(p.panels() * blocks, [&](int64_t i, int /*worker*/) {
    spread_filters(p.filters, p.inputs(i % blocks), p.outputs(i / blocks), filters.block(i));
  });

  const int64_t step = tiles_per_task(p.tiles, kOwnTiles, 1, context.workers());
  const Points windows_shape = {step, p.depth()};
  const Points sums_shape = {step, kTileColumns};
  const int64_t floats = windows_shape.floats(blocks) + sums_shape.floats();
  const Scratch<float> own(context, context.workers() * floats);
  Finite finite;
  context.parallel_for(ceil_div(p.tiles, step), [&](int64_t task, int worker) {
    const Range tiles = part(task, step, p.tiles);
    const Points sums = sums_shape.in(&own[worker * floats]);
    const Points windows = windows_shape.in(sums.block(1).data);
    for (int64_t i = 0; i < blocks; ++i) spread_windows(p.source, p.from, tiles, p.inputs(i), windows.block(i));
    for (int64_t panel = 0; panel < p.panels(); ++panel) {
      for (int64_t i = 0; i < blocks; ++i) {
        const Points far = filters.block(panel * blocks + i);
        multiply_points(
            {tiles.size, p.outputs(panel).size, p.inputs(i).size, windows.block(i), false, far, far, i > 0, sums});
      }
      finite.note(collect_tiles(sums, p.bias, p.target, p.to, tiles, p.outputs(panel)));
    }
  });
  return finite.all();
}

bool share_windows(const Context& context, const Problem& p) {
  const int64_t blocks = p.blocks();
  const int64_t step = tiles_per_task(p.tiles, kSharedTiles, p.panels(), context.workers());
  const int64_t parts = ceil_div(p.tiles, step);
  Points windows = {step, p.depth()};
  const Scratch<float> shared(context, windows.floats(parts * blocks));
  windows.data = shared.data();
  context.parallel_for(parts * blocks, [&](int64_t i, int /*worker*/) {
    spread_windows(p.source, p.from, part(i / blocks, step, p.tiles), p.inputs(i % blocks), windows.block(i));
  });

  const Points filters_shape = {p.depth(), kTileColumns};
  const Points sums_shape = {step, kTileColumns};
  const int64_t floats = filters_shape.floats() + sums_shape.floats();
  const Scratch<float> own(context, context.workers() * floats);
  Finite finite;
  context.parallel_for(parts * p.panels(), [&](int64_t task, int worker) {
    const Range tiles = part(task / p.panels(), step, p.tiles);
    const Range outputs = p.outputs(task % p.panels());
    const Points sums = sums_shape.in(&own[worker * floats]);
    const Points filters = filters_shape.in(sums.block(1).data);
    for (int64_t i = 0; i < blocks; ++i) {
      spread_filters(p.filters, p.inputs(i), outputs, filters);
      const Points far = windows.block(task / p.panels() * blocks + i);
      multiply_points({tiles.size, outputs.size, p.inputs(i).size, far, false, filters, far, i > 0, sums});
    }
    finite.note(collect_tiles(sums, p.bias, p.target, p.to, tiles, outputs));
  });
  return finite.all();
}

bool run(const Context& context, const Problem& problem) {
  return (problem.to.channels <= problem.tiles ? share_filters : share_windows)(context, problem);
}

}  // namespace

bool conv(const Context& context, const ConvArgs& args) {
  const ConvShape& s = args.shape;
  const int64_t down = ceil_div(s.rows.output, kTileSide);
  const int64_t across = ceil_div(s.columns.output, kTileSide);
  return run(context,
             {s.batch * down * across,
              args.x,
              {s.rows.input, s.columns.input, s.in_channels, down, across, -s.rows.padding, -s.columns.padding},
              {args.weight, s.out_channels * s.in_channels * kTaps, kTaps, s.in_channels * kTaps, false},
              args.bias,
              args.result,
              {s.rows.output, s.columns.output, s.out_channels, down, across}});
}

bool conv_input_gradient(const Context& context, const ConvArgs& args) {
  const ConvShape& s = args.shape;
  const int64_t down = ceil_div(s.rows.input, kTileSide);
  const int64_t across = ceil_div(s.columns.input, kTileSide);
  return run(context, {s.batch * down * across,
                       args.y,
                       {s.rows.output, s.columns.output, s.out_channels, down, across, s.rows.padding - 2,
                        s.columns.padding - 2},
                       {args.weight, s.out_channels * s.in_channels * kTaps, s.in_channels * kTaps, kTaps, true},
                       args.bias,
                       args.result,
                       {s.rows.input, s.columns.input, s.in_channels, down, across}});
}

}  // namespace wick::kernels::WICK_ISA::winograd
