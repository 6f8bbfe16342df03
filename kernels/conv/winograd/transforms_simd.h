// Carries images and weights to the 6 x 6 points at which Winograd's algorithm multiplies them, and back.
//
// Correlating 6 pixels with 3 taps gives 4 results for 12 products. It is the transpose of multiplying two polynomials,
// which takes only 6 products of their values at 6 points. In two dimensions, 36 products stand for 144. The sum over
// channels is taken at the points too, where it is one matrix product for each.
#pragma once

#include "kernels/cache.h"
#include "kernels/conv/conv.h"
#include "kernels/gemm/tile_simd.h"
#include "kernels/range.h"

namespace wick::kernels::WICK_ISA::winograd {

inline constexpr int64_t kTileSide = 4;  // of the results that one set of points gives
inline constexpr int64_t kPoints = 36;
inline constexpr int64_t kTaps = 9;
inline constexpr int64_t kWidestBlock = 64;

// Blocks of channels, in each of which every point has a matrix [rows, width]. Zeros fill up a row's last vector.
struct Points {
  int64_t rows;
  int64_t width;
  float* data = nullptr;

  WICK_INLINE int64_t stride() const { return spread_stride(rows * width); }
  WICK_INLINE int64_t floats(int64_t blocks = 1) const { return blocks * kPoints * stride(); }
  WICK_INLINE Points in(float* memory) const { return {rows, width, memory}; }
  WICK_INLINE Points block(int64_t i) const { return in(data + floats(i)); }
  WICK_INLINE Points from_row(int64_t i) const { return in(data + i * width); }
  WICK_INLINE float* operator[](int64_t point) const { return data + point * stride(); }
};

// A batch of channels-last images under a grid of tiles, which are numbered row by row and image by image.
struct TiledImages {
  int64_t rows;
  int64_t columns;
  int64_t channels;
  int64_t tiles_down;
  int64_t tiles_across;
  int64_t top = 0;  // the first tile's corner, which is negative where there is padding
  int64_t left = 0;
};

// A weight as one of the three kernels sees it. The strides are those of the first tap.
struct Filters {
  Input values;
  int64_t size;
  int64_t input_stride;
  int64_t output_stride;
  bool flipped;
};

// These two write a row of `to` for each tile: from the 6 x 6 pixels that it reads, or from the gradient of its 4 x 4.
void spread_windows(Input values, const TiledImages& images, Range tiles, Range channels, const Points& to);
void spread_tiles(Input values, const TiledImages& images, Range tiles, Range channels, const Points& to);

// Writes a row of `to` for each input, with a column for each output.
void spread_filters(const Filters& filters, Range inputs, Range outputs, const Points& to);

// Turns each row of `from` into a tile of pixels, and adds the bias if there is one. Returns whether all were finite.
bool collect_tiles(const Points& from, Input bias, Output values, const TiledImages& images, Range tiles,
                   Range channels);

// Turns rows of `from` into rows of `taps`, which are [kTaps, kTileColumns], or adds them to those.
void collect_taps(const Points& from, int64_t rows, int64_t columns, bool add, float* taps);

// Writes one such row in the weight's order, [columns, kTaps]. Returns whether it was finite.
bool write_taps(const float* taps, int64_t columns, Output to);

// c = a b at every point, or c += a b. The rows of b and c are kTileColumns wide.
struct PointProducts {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  Points a;
  bool a_is_transposed;
  Points b;
  Points far;  // whichever of a and b is less likely to be in the cache
  bool add;
  Points c;
};

void multiply_points(const PointProducts& products);

// Notes whether any task has met an infinity or a NaN.
class Finite {
 public:
  WICK_INLINE void note(bool finite) {
    if (!finite) __atomic_store_n(&all_, false, __ATOMIC_RELAXED);
  }
  WICK_INLINE bool all() const { return all_; }

 private:
  bool all_ = true;
};

}  // namespace wick::kernels::WICK_ISA::winograd
