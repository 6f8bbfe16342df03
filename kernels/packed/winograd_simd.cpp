// The packed convolution by Winograd's algorithm, on the same packed weight as the direct one.
//
// A spread filter is four times as large, and costs more to read from memory than to compute. So a task spreads the
// filters as it goes, a few input channels at a time, and multiplies them by a block of tiles while they are in the
// cache.
#include "kernels/conv/winograd/polynomials_simd.h"
#include "kernels/conv/winograd/transforms_simd.h"
#include "kernels/packed/epilogue_simd.h"
#include "kernels/packed/variants.h"

namespace wick::kernels::WICK_ISA::packed {
namespace {

using winograd::kPoints;
using winograd::kTaps;
using winograd::kTileSide;
using winograd::Line;
using winograd::Points;
using winograd::TiledImages;

constexpr int64_t kDepth = 32;                          // the input channels of one step
constexpr int64_t kSpreadFloats = 112 * 1024;           // of a block's spread windows, which should stay in L2
constexpr int64_t kFilterFloats = kTaps * kPanelWidth;  // of one input channel in a panel
constexpr int kMostRows = kLanes == 16 ? 8 : kTileRows;

// Writes a row of `to` for each input channel. Lagrange's denominators are left to collect().
[[gnu::flatten]] void spread_filters(const float* from, int64_t depth, float* to) {
  constexpr int64_t kStride = kDepth * kTileColumns + kLineFloats;
  for (int64_t p = 0; p < depth; ++p, from += kFilterFloats, to += kTileColumns) {
    winograd::transform_square<3, 6>([](const Line<3>& line) { return winograd::evaluate(line); },
                                     [=](int i, int j) { return load(from + (3 * i + j) * kPanelWidth); },
                                     [=](int i, int j, Vec value) { store(to + (6 * i + j) * kStride, value); });
  }
}

template <int Rows, int Vectors>
[[gnu::flatten]] void multiply_tile(const float* a, const float* b, int64_t depth, bool add, float* c) {
  Tile<Rows, Vectors> tile;
  tile.clear();
  tile.add_product({a, kDepth, 1}, {b, kTileColumns, 0}, depth);
  if (add) tile.add(c, kTileColumns);
  tile.write(c, kTileColumns);
}

using TileFunction = decltype(&multiply_tile<1, 1>);
template <int V>
constexpr TileFunction kTilesOf[] = {multiply_tile<1, V>, multiply_tile<2, V>, multiply_tile<3, V>,
                                     multiply_tile<4, V>, multiply_tile<5, V>, multiply_tile<6, V>,
                                     multiply_tile<7, V>, multiply_tile<8, V>};

// Turns one vector of outputs into the first `rows` x `columns` pixels of a tile. Returns zero in each finite lane.
[[gnu::flatten]] Vec collect(const PackedConvArgs& args, const float* from, int64_t point_stride, Vec bias, int64_t at,
                             int64_t rows, int64_t columns, int64_t lanes) {
  Vec pixels[kTileSide][kTileSide];
  winograd::transform_square<6, kTileSide>(
      [](const Line<6>& line) { return winograd::moments<kTileSide>(winograd::normalize(line)); },
      [=](int i, int j) { return load(from + (6 * i + j) * point_stride); },
      [&](int i, int j, Vec value) { pixels[i][j] = value + bias; });
  const int64_t stride = args.shape.out_channels;
  const auto finish = [&]<int Count>(Tile<Count, 1> tile, int64_t i, int64_t j) {
    tile.each([&](Vec& sum, int64_t n, int64_t /*column*/) { sum = pixels[i][j + n]; });
    const int64_t index = at + (i * args.shape.columns.output + j) * stride;
    finish_tile(args.epilogue, tile, args.y + index, args.residual != nullptr ? args.residual + index : nullptr, stride,
                lanes);
  };
  for (int64_t i = 0; i < rows; ++i) {
    if (columns == kTileSide) finish(Tile<kTileSide, 1>(), i, 0);
    for (int64_t j = 0; columns < kTileSide && j < columns; ++j) finish(Tile<1, 1>(), i, j);
  }
  // Each point reaches a corner.
  return (pixels[0][0] + pixels[0][3] + pixels[3][0] + pixels[3][3]) * Vec(0);
}

// A tile's results share their rounding errors, which are relative to its largest input. So no pixel that a tile reads
// may dwarf another, as a sentinel value does, or anything beside a pixel that a mask has zeroed.
bool has_even_tiles(const Context& context, const PackedConvArgs& args) {
  constexpr float kMostRatio = 64;
  const ConvShape& s = args.shape;
  const int64_t pixels = s.batch * s.rows.input * s.columns.input;
  const Scratch<float> sizes(context, pixels);
  context.parallel_ranges(pixels, ceil_div(32 * 1024, s.in_channels), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const float* pixel = args.x + i * s.in_channels;
      Vec largest(0);
      for_each_vector(s.in_channels,
                      [&](int64_t j, int64_t n) { largest = max(largest, abs(load_some(pixel + j, n))); });
      sizes[i] = max_lanes(largest);
    }
  });
  const auto read_by = [](const ConvAxis& axis, int64_t output) {
    const int64_t begin = larger(output - axis.padding, 0);
    return Range{begin, smaller(output - axis.padding + kTileSide + 2, axis.input) - begin};
  };
  for (int64_t image = 0; image < s.batch; ++image) {
    for (int64_t top = 0; top < s.rows.output; top += kTileSide) {
      for (int64_t left = 0; left < s.columns.output; left += kTileSide) {
        const Range rows = read_by(s.rows, top);
        const Range columns = read_by(s.columns, left);
        if (rows.size <= 0 || columns.size <= 0) continue;
        const float* row = &sizes[(image * s.rows.input + rows.begin) * s.columns.input + columns.begin];
        Vec most(0);
        Vec least(*row);
        for (int64_t i = 0; i < rows.size; ++i, row += s.columns.input) {
          most = max(most, load_partial(row, columns.size));
          least = min(least, select(first_lanes(columns.size), load_partial(row, columns.size), least));
        }
        if (max_lanes(most) > kMostRatio * -max_lanes(-least)) return false;
      }
    }
  }
  return true;
}

// One worker's share of the convolution.
struct Worker {
  void spread_windows(Range tiles) const {
    for (int64_t i = 0; i * kDepth < s.in_channels; ++i) {
      winograd::spread_windows({args.x}, images, tiles, part(i, kDepth, s.in_channels), windows.block(i));
    }
  }

  // Fills `sums` for some outputs.
  void multiply(int64_t tiles, Range outputs) const {
    const Panels panels = weight_panels(s);
    const int64_t vectors = ceil_div(outputs.size, kLanes);
    const TileFunction* functions = vectors == 1 ? kTilesOf<1> : kTilesOf<2>;
    const int64_t strips = ceil_div(tiles, kMostRows);
    const int64_t height = tiles / strips;
    const int64_t higher = tiles % strips;
    for (int64_t step = 0; step * kDepth < s.in_channels; ++step) {
      const Range inputs = part(step, kDepth, s.in_channels);
      for (int64_t j = 0; j < outputs.size; j += kLanes) {
        spread_filters(args.weight + panels.index(0, outputs.begin + j, inputs.begin * kTaps), inputs.size,
                       filters.data + j);
      }
      const bool last = inputs.end() == s.in_channels;
      const float* next = args.weight +
                          (last ? outputs.begin + round_up(outputs.size, kPanelWidth) : outputs.begin) * panels.depth +
                          (last ? 0 : inputs.end() * kFilterFloats);
      constexpr int64_t kLines = kDepth * kTaps / kPoints;
      const Points a = windows.block(step);
      for (int64_t point = 0; point < kPoints; ++point) {
        for (int64_t panel = 0; panel < kTileColumns; panel += kPanelWidth) {
          for (int64_t i = 0; i < kLines; ++i)
            fetch(next, (point * kLines + i) * kCacheLine + panel * panels.depth * 4);
        }
        for (int64_t strip = 0, i = 0; strip < strips; ++strip) {
          const int64_t rows = height + (strip < higher ? 1 : 0);
          functions[rows - 1](a[point] + i * kDepth, filters[point], inputs.size, step > 0,
                              sums[point] + i * kTileColumns);
          i += rows;
        }
      }
    }
  }

  // Returns whether all results were finite.
  bool finish(Range tiles, Range outputs) const {
    Vec total(0);
    for (int64_t i = 0; i < tiles.size; ++i) {
      int64_t image = tiles.begin + i;
      const Range columns = part(take(image, images.tiles_across), kTileSide, s.columns.output);
      const Range rows = part(take(image, images.tiles_down), kTileSide, s.rows.output);
      const int64_t pixel = (image * s.rows.output + rows.begin) * s.columns.output + columns.begin;
      for (int64_t j = 0; j < outputs.size; j += kLanes) {
        total += collect(args, sums.from_row(i).data + j, sums.stride(), load(args.bias + outputs.begin + j),
                         pixel * s.out_channels + outputs.begin + j, rows.size, columns.size,
                         smaller(kLanes, outputs.size - j));
      }
    }
    return __builtin_isfinite(sum_lanes(total));
  }

  const PackedConvArgs& args;
  const ConvShape& s;
  const TiledImages& images;
  Points filters;
  Points sums;
  Points windows;
};

}  // namespace

void by_winograd(const Context& context, const PackedConvArgs& args) {
  if (!has_even_tiles(context, args)) return direct(context, args);
  const ConvShape& s = args.shape;
  const TiledImages images = {s.rows.input,
                              s.columns.input,
                              s.in_channels,
                              ceil_div(s.rows.output, kTileSide),
                              ceil_div(s.columns.output, kTileSide),
                              -s.rows.padding,
                              -s.columns.padding};
  const int64_t tiles = s.batch * images.tiles_down * images.tiles_across;
  const int64_t steps = ceil_div(s.in_channels, kDepth);
  const int64_t workers = context.workers();
  int64_t blocks = ceil_div(tiles, smaller(larger(kSpreadFloats / (kPoints * steps * kDepth), 24), 56));
  if (tiles >= 20 * round_up(blocks, workers)) blocks = round_up(blocks, workers);
  const int64_t size = ceil_div(tiles, blocks);
  const int64_t columns = ceil_div(s.out_channels, kTileColumns);

  const Points filters = {kDepth, kTileColumns};
  const Points sums = {size, kTileColumns};
  const Points windows = {size, kDepth};
  const int64_t each = filters.floats() + sums.floats() + windows.floats(steps);
  winograd::Finite finite;
  {
    const Scratch<float> memory(context, workers * each);
    // The block whose windows each worker has spread.
    const Scratch<int64_t> held(context, workers);
    for (int64_t i = 0; i < workers; ++i) held[i] = -1;
    context.parallel_for(blocks * columns, [&](int64_t task, int number) {
      float* own = memory.data() + number * each;
      const Worker worker = {args,
                             s,
                             images,
                             filters.in(own),
                             sums.in(own + filters.floats()),
                             windows.in(own + filters.floats() + sums.floats())};
      const Range outputs = part(take(task, columns), kTileColumns, s.out_channels);
      const Range block = {task * tiles / blocks, (task + 1) * tiles / blocks - task * tiles / blocks};
      if (held[number] != task) {
        worker.spread_windows(block);
        held[number] = task;
      }
      worker.multiply(block.size, outputs);
      finite.note(worker.finish(block, outputs));
    });
  }
  // An infinity or a NaN has been smeared over its tile.
  if (!finite.all()) direct(context, args);
}

}  // namespace wick::kernels::WICK_ISA::packed
