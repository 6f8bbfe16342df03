// The depthwise convolution. Each lane is a channel, and a tile of neighbouring windows in one row stays in registers.
// The source is read in place, and taps in the padding are skipped.
#pragma once

#include "kernels/carry.h"
#include "kernels/conv/pass.h"
#include "kernels/range.h"
#include "kernels/simd/compensated.h"
#include "kernels/simd/products.h"

namespace wick::kernels::WICK_ISA::depthwise {

inline constexpr int kWindows = 8;  // of a tile: enough sums to hide the latency of two FMAs a cycle
using Sums = Vec[kWindows];

// A bias for each channel, and for each tap of the pass a row of weights. The rows lie `width` floats apart.
struct Filters {
  const float* bias;
  const float* weights;
  int64_t width;
};

// Where a vector of channels of a tile goes: to the indices first, first + step and so on.
struct Targets {
  int64_t first;
  int64_t step;
  int64_t windows;  // fewer than kWindows at the end of a row
  int64_t lanes;
};

// What a tile reads. Its tap rows are those that lie inside the image.
struct Sources {
  int64_t corner;  // the index in the source of the first window's first such tap, though its column may be padding
  int64_t left;    // that column
  int64_t rows;
  const float* weights;  // of that tap
};

// Keeps the compiler from working out beforehand all that follows from a value, for which it has no registers.
template <class Integer>
WICK_INLINE Integer opaque(Integer value) {
  asm volatile("" : "+r"(value));
  return value;
}

// Adjacent taps of a row of float32. Each pixel is loaded once, for all windows that hold it.
template <int Taps, int Stride>
struct SlidingTaps {
  static constexpr bool kWholeVectors = true;
  static constexpr int kPixels = (kWindows - 1) * Stride + Taps;

  WICK_INLINE static void add(const direct::Pass& pass, const Sources& tile, int64_t width, int64_t channel,
                              int64_t /*lanes*/, Sums& sums) {
    const auto below = [](int64_t n) { return (1U << smaller(larger(n, 0), kPixels)) - 1; };
    const uint32_t inside = below(pass.columns.source_size - tile.left) & ~below(-tile.left);
    const auto* source = static_cast<const float*>(pass.source.data);
    const float* weights = tile.weights + channel;
    int64_t start = tile.corner + channel;
    for (int64_t row = 0; row < tile.rows; ++row) {
      Vec taps[Taps];
      WICK_UNROLL
      for (int t = 0; t < Taps; ++t, weights += width) taps[t] = in_register(load(weights));
      const uint32_t wanted = opaque(inside);
      int64_t at = start;
      WICK_UNROLL
      for (int j = 0; j < kPixels; ++j, at = opaque(at + pass.groups)) {
        if (__builtin_expect((wanted & 1U << j) == 0, 0)) continue;
        const Vec pixel = in_register(load(source + at));
        WICK_UNROLL
        for (int i = 0; i < kWindows; ++i) {
          if (const int t = j - i * Stride; t >= 0 && t < Taps) sums[i] = fma(pixel, taps[t], sums[i]);
        }
      }
      start += pass.rows.dilation * pass.columns.source_size * pass.groups;
    }
  }
};

// Any taps, dtype and number of channels. A long sum is a compensated sum of short ones.
struct AnyTaps {
  static constexpr bool kWholeVectors = false;

  WICK_INLINE static void add(const direct::Pass& pass, const Sources& tile, int64_t width, int64_t channel,
                              int64_t lanes, Sums& sums) {
    const int64_t taps = tile.rows * pass.columns.taps;
    if (taps <= 2 * kChain) return add_chain(pass, tile, {0, taps}, width, channel, lanes, sums);
    Compensated totals[kWindows] = {};
    for (int64_t first = 0; first < taps; first += kChain) {
      add_chain(pass, tile, {first, smaller(kChain, taps - first)}, width, channel, lanes, sums);
      for (int i = 0; i < kWindows; ++i) {
        totals[i] += sums[i];
        sums[i] = Vec(0);
      }
    }
    for (int i = 0; i < kWindows; ++i) sums[i] = totals[i].sum;
  }

 private:
  [[gnu::noinline, gnu::flatten]] static void add_chain(const direct::Pass& pass, Sources tile, Range taps,
                                                        int64_t width, int64_t channel, int64_t lanes, Sums& totals) {
    const direct::Sweep across = pass.columns;
    const int64_t channels = pass.groups;
    const int64_t row_step = pass.rows.dilation * across.source_size * channels;
    Sums sums;
    WICK_UNROLL
    for (int i = 0; i < kWindows; ++i) sums[i] = totals[i];
    const auto add_taps = [&](Input source, int64_t count) {
      int64_t row = taps.begin == 0 ? 0 : taps.begin / across.taps;
      int64_t tap = taps.begin - row * across.taps;
      for (int64_t t = taps.begin; t < taps.end(); ++t) {
        const Vec weight = load(Input{tile.weights}, t * width + channel, count);
        int64_t column = tile.left + tap * across.dilation;
        int64_t at = tile.corner + row * row_step + tap * across.dilation * channels + channel;
        WICK_UNROLL
        for (Vec& sum : sums) {
          const bool is_inside = static_cast<uint64_t>(column) < static_cast<uint64_t>(across.source_size);
          if (__builtin_expect(is_inside, 1)) sum = fma(load(source, at, count), weight, sum);
          column = opaque(column + across.starts.step);
          at = opaque(at + across.starts.step * channels);
        }
        if (++tap == across.taps) tap = 0, ++row;
      }
    };
    if (lanes == kLanes) {
      with_known_dtype(pass.source, [&](Input source) { add_taps(source, kLanes); });
    } else {
      add_taps(pass.source, lanes % kLanes);
    }
    WICK_UNROLL
    for (int i = 0; i < kWindows; ++i) totals[i] = sums[i];
  }
};

// Computes some tiles, which are numbered along the rows of the images.
template <class Taps, class Store>
[[gnu::noinline]] void run_tiles(const direct::Pass& shared_pass, Filters filters, Range tiles,
                                 const Store& shared_store) {
  // Copies, which the compiler need not load again after each store.
  const direct::Pass pass = shared_pass;
  const Store store_tile = shared_store;
  const direct::Sweep& down = pass.rows;
  const direct::Sweep& across = pass.columns;
  const int64_t channels = pass.groups;
  const int64_t lanes = Taps::kWholeVectors ? kLanes : smaller(channels, kLanes);

  int64_t image = tiles.begin;
  int64_t column = take(image, ceil_div(across.windows, kWindows)) * kWindows;
  int64_t row = take(image, down.windows);
  for (int64_t remaining = tiles.size; remaining > 0; column = 0) {
    const int64_t top = down.starts[row];
    const int64_t first_tap = smaller(ceil_div(larger(-top, 0), down.dilation), down.taps);
    const int64_t end_tap = smaller(ceil_div(larger(down.source_size - top, 0), down.dilation), down.taps);
    const int64_t source_row = image * down.source_size + (first_tap < end_tap ? top + first_tap * down.dilation : 0);
    const int64_t target_row = image * down.target_size + down.targets[row];
    for (; column < across.windows && remaining > 0; column += kWindows, --remaining) {
      const Sources tile = {(source_row * across.source_size + across.starts[column]) * channels, across.starts[column],
                            end_tap - first_tap, filters.weights + first_tap * across.taps * filters.width};
      const int64_t target = (target_row * across.target_size + across.targets[column]) * channels;
      for (int64_t place = 0; place < channels; place += kLanes) {
        // The last vector moves back to overlap its neighbour, so that it is whole too.
        const int64_t channel = smaller(place, channels - lanes);
        Sums sums;
        WICK_UNROLL
        for (Vec& sum : sums) sum = load(Input{filters.bias}, channel, lanes);
        Taps::add(pass, tile, filters.width, channel, lanes, sums);
        store_tile(sums, Targets{target + channel, across.targets.step * channels,
                                 smaller(kWindows, across.windows - column), lanes});
      }
    }
    if (++row == down.windows) row = 0, ++image;
  }
}

// Runs a depthwise pass, and calls store(sums, targets) for each tile. It may be given a result twice.
template <class Store>
void run(const Context& context, const direct::Pass& pass, Filters filters, const Store& store) {
  const direct::Sweep& across = pass.columns;
  auto function = run_tiles<AnyTaps, Store>;
  if (pass.source.dtype == kFloat32 && pass.groups >= kLanes && across.dilation == 1 && pass.taps() <= 2 * kChain) {
    const auto is = [&](int taps, int stride) { return across.taps == taps && across.starts.step == stride; };
    // The gradient of a strided convolution has a share of its taps in each pass.
    if (is(1, 1)) function = run_tiles<SlidingTaps<1, 1>, Store>;
    if (is(2, 1)) function = run_tiles<SlidingTaps<2, 1>, Store>;
    if (is(4, 1)) function = run_tiles<SlidingTaps<4, 1>, Store>;
    if (is(7, 2)) function = run_tiles<SlidingTaps<7, 2>, Store>;
    if (is(3, 1)) function = run_tiles<SlidingTaps<3, 1>, Store>;
    if (is(3, 2)) function = run_tiles<SlidingTaps<3, 2>, Store>;
    if (is(5, 1)) function = run_tiles<SlidingTaps<5, 1>, Store>;
    if (is(5, 2)) function = run_tiles<SlidingTaps<5, 2>, Store>;
    if (is(7, 1)) function = run_tiles<SlidingTaps<7, 1>, Store>;
  }
  // Tasks of equal size, and an even number of them, leave two threads with the rows that they had in the layer before.
  const int64_t tiles = pass.batch * pass.rows.windows * ceil_div(across.windows, kWindows);
  const int64_t grain = rows_per_task(round_up(pass.groups, kLanes) * (pass.taps() + 4));
  const int64_t tasks = tiles <= grain ? 1 : smaller(round_up(ceil_div(tiles, grain), 2), tiles);
  context.parallel_for(tasks, [&](int64_t task, int /*worker*/) {
    const auto start = [&](int64_t i) { return i * (tiles / tasks) + i * (tiles % tasks) / tasks; };
    function(pass, filters, {start(task), start(task + 1) - start(task)}, store);
  });
}

}  // namespace wick::kernels::WICK_ISA::depthwise
