// Takes the sums of a packed layer from the registers through its epilogue to y.
#pragma once

#include "kernels/gemm/tile_simd.h"
#include "wick/epilogue.h"

namespace wick::kernels::WICK_ISA::packed {

// Applies the epilogue in place to rows of `count` sums, which lie `stride` floats apart as do those of the residual.
void finish_rows(const PackedEpilogue& e, float* y, const float* residual, int64_t stride, int64_t rows, int64_t count);

// Loads and stores of `count` <= kLanes floats. Only with AVX-512 does a mask cost less than a branch.
WICK_INLINE Vec load_some(const float* from, int64_t count) {
  return kLanes != 16 && count == kLanes ? load(from) : load_partial(from, count);
}
WICK_INLINE void store_some(float* to, Vec value, int64_t count) {
  kLanes != 16 && count == kLanes ? store(to, value) : store_partial(to, value, count);
}

// The rows of `from` and `to` lie `stride` floats apart, and their last vector has `last_lanes` floats.
template <int Rows, int Vectors>
WICK_INLINE void add_rows(Tile<Rows, Vectors>& tile, const float* from, int64_t stride, int64_t last_lanes) {
  tile.each([&](Vec& sum, int64_t /*row*/, int64_t j) {
    if (j < (Vectors - 1) * kLanes) return void(sum += load(from + j));
    sum += load_some(from + j, last_lanes);
    from += stride;
  });
}

template <int Rows, int Vectors>
WICK_INLINE void write_rows(Tile<Rows, Vectors>& tile, float* to, int64_t stride, int64_t last_lanes) {
  tile.each([&](Vec& sum, int64_t /*row*/, int64_t j) {
    if (j < (Vectors - 1) * kLanes) return store(to + j, sum);
    store_some(to + j, sum, last_lanes);
    to += stride;
  });
}

// Whether finish_tile() keeps the sums in registers. The other activations go through y, which keeps the code short.
WICK_INLINE bool is_quick(Pointwise activation) {
  return activation <= Pointwise::kClip || activation == Pointwise::kHardSwish;
}

// The activation, which is quick, with its scale and shift.
template <int Rows, int Vectors>
WICK_INLINE void activate(const PackedEpilogue& e, Tile<Rows, Vectors>& tile) {
  const auto apply = [&](auto step) { tile.each([=](Vec& sum, int64_t /*i*/, int64_t /*j*/) { sum = step(sum); }); };
  if (e.activation == Pointwise::kRelu) {
    apply([](Vec x) { return max(Vec(0), x); });
  } else if (e.activation == Pointwise::kClip) {
    apply([low = Vec(e.alpha), high = Vec(e.beta)](Vec x) { return min(high, max(low, x)); });
  } else if (e.activation == Pointwise::kHardSwish) {
    apply([a = Vec(e.alpha), b = Vec(e.beta)](Vec x) { return x * min(Vec(1), max(Vec(0), fma(x, a, b))); });
  }
  if (e.scale != 1 || e.shift != 0) apply([a = Vec(e.scale), b = Vec(e.shift)](Vec x) { return fma(x, a, b); });
}

// Finishes sums that include the bias. Each row of the tile is a pixel. The residual may be null. The caller should be
// [[gnu::flatten]].
template <int Rows, int Vectors>
WICK_INLINE void finish_tile(const PackedEpilogue& e, Tile<Rows, Vectors>& tile, float* y, const float* residual,
                             int64_t stride, int64_t last_lanes) {
  const bool quick = is_quick(e.activation);
  if (quick) {
    if (residual != nullptr && e.residual_first) add_rows(tile, residual, stride, last_lanes);
    activate(e, tile);
    if (residual != nullptr && !e.residual_first) add_rows(tile, residual, stride, last_lanes);
  }
  write_rows(tile, y, stride, last_lanes);
  if (!quick) finish_rows(e, y, residual, stride, Rows, (Vectors - 1) * kLanes + last_lanes);
}

}  // namespace wick::kernels::WICK_ISA::packed
