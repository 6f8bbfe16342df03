// Covers a block of the direct packed convolution with tiles of every height and width.
#include "kernels/packed/strips_simd.h"

#include "kernels/packed/epilogue_simd.h"

namespace wick::kernels::WICK_ISA::packed {
namespace {

// Each step prefetches `pace` bytes further on from `ahead`.
template <int Rows, int Vectors>
[[gnu::flatten]] void multiply_tile(const Block& block, int64_t first, uintptr_t ahead, int64_t pace) {
  const float* windows[Rows];
  WICK_UNROLL
  for (int i = 0; i < Rows; ++i) windows[i] = block.x + block.windows[first + i];
  Tile<Rows, Vectors> tile;
  const float* bias = block.bias;
  if (bias != nullptr) {
    tile.each([=](Vec& sum, int64_t /*i*/, int64_t j) { sum = load(bias + j); });
  } else {
    tile.clear();
  }
  const float* weight = block.weight;
  const int64_t panel_stride = block.panel_stride;
  const int64_t* step = block.steps;
  const int64_t* end = step + block.depth;
  do {
    const int64_t offset = *step;
    // The tile of 8 rows has no register to spare, and is that of the narrow layers, whose weights are small.
    if constexpr (Rows < 8 && Rows > 1) fetch(nullptr, static_cast<int64_t>(ahead += pace));
    Vec row[Vectors];
    WICK_UNROLL
    for (int j = 0; j < Vectors; ++j) {
      row[j] = load(weight + j * kLanes / kPanelWidth * panel_stride + j * kLanes % kPanelWidth);
    }
    tile.each([&](Vec& sum, int64_t i, int64_t j) { sum = fma(Vec(windows[i][offset]), row[j / kLanes], sum); });
    weight += kPanelWidth;
  } while (++step != end);

  const int64_t stride = block.y_stride;
  const int64_t last_lanes = block.outputs - (Vectors - 1) * kLanes;
  float* y = block.y + first * stride;
  if (block.bias == nullptr) add_rows(tile, y, stride, last_lanes);
  const float* residual = block.residual != nullptr ? block.residual + first * stride : nullptr;
  finish_tile(*block.epilogue, tile, y, residual, stride, last_lanes);
}

using TileFunction = decltype(&multiply_tile<1, 1>);

template <int Rows, int Vectors>
constexpr TileFunction tile_function() {
  if constexpr (Rows <= tile_rows(Vectors)) return multiply_tile<Rows, Vectors>;
  return nullptr;
}

template <int V>
constexpr TileFunction kTilesOf[] = {tile_function<1, V>(), tile_function<2, V>(), tile_function<3, V>(),
                                     tile_function<4, V>(), tile_function<5, V>(), tile_function<6, V>(),
                                     tile_function<7, V>(), tile_function<8, V>()};
constexpr const TileFunction* kTiles[kMostVectors] = {kTilesOf<1>, kTilesOf<2>, kTilesOf<3>, kTilesOf<4>};

}  // namespace

void multiply_block(const Block& block) {
  const int64_t vectors = ceil_div(block.outputs, kLanes);
  const int64_t most = tile_rows(vectors);
  // The tiles take turns at the panels of the next block, and those of one panel share it.
  const int64_t panels = ceil_div(block.outputs, kPanelWidth);
  const int64_t pace = ceil_div(kCacheLine, larger(block.pixels / (most * panels), 1));
  auto ahead = reinterpret_cast<uintptr_t>(block.next_weight);
  for (int64_t i = 0, height = 0, panel = 0; i < block.pixels; i += height) {
    // A very low tile has too few sums to keep the FMA units busy, so the last two share their rows evenly.
    const int64_t left = block.pixels - i;
    height = left <= most ? left : smaller(most, (left + 1) / 2);
    kTiles[vectors - 1][height - 1](block, i, ahead + panel * block.panel_stride * sizeof(float), pace);
    if (++panel < panels) continue;
    panel = 0;
    ahead += pace * block.depth;
  }
}

}  // namespace wick::kernels::WICK_ISA::packed
