// Winograd's transforms of images. A tile that is not plain float32 inside its image goes through a copy that is.
#include "kernels/cache.h"
#include "kernels/conv/winograd/polynomials_simd.h"
#include "kernels/conv/winograd/transforms_simd.h"
#include "kernels/gemm/pack_simd.h"

namespace wick::kernels::WICK_ISA::winograd {
namespace {

// The pixels of one tile after another.
template <int Side>
class Square {
 public:
  Square(const TiledImages& images, int64_t tile)
      : images_(images), column_(take(tile, images.tiles_across)), row_(take(tile, images.tiles_down)), image_(tile) {}

  void next() {
    if (++column_ < images_.tiles_across) return;
    column_ = 0;
    if (++row_ < images_.tiles_down) return;
    row_ = 0;
    ++image_;
  }

  // Which of its rows and columns lie inside the image.
  Range rows() const { return inside(top(), images_.rows); }
  Range columns() const { return inside(left(), images_.columns); }
  bool is_plain(DType dtype, int64_t channels) const {
    return dtype == kFloat32 && channels % kLanes == 0 && rows().size == Side && columns().size == Side;
  }
  int64_t index(int64_t i, int64_t j) const {
    return ((image_ * images_.rows + top() + i) * images_.columns + left() + j) * images_.channels;
  }

 private:
  int64_t top() const { return images_.top + row_ * kTileSide; }
  int64_t left() const { return images_.left + column_ * kTileSide; }
  static Range inside(int64_t start, int64_t size) {
    const int64_t begin = smaller(larger(-start, 0), Side);
    return {begin, larger(smaller(size - start, Side) - begin, 0)};
  }

  const TiledImages& images_;
  int64_t column_;
  int64_t row_;
  int64_t image_;
};

template <int Side>
[[gnu::flatten, gnu::noinline]] void spread_square(const float* from, int64_t row_stride, int64_t pixel_stride,
                                                   int64_t channels, float* to, int64_t point_stride) {
  for (int64_t c = 0; c < channels; c += kLanes, from += kLanes, to += kLanes) {
    float* point = to;
    transform_square<Side, 6>(
        [](const Line<Side>& line) {
          if constexpr (Side == 6) return lagrange(line);
          if constexpr (Side == 4) return evaluate(line);
        },
        [=](int i, int j) { return load(from + i * row_stride + j * pixel_stride); },
        [&](int /*i*/, int /*j*/, Vec value) {
          store(point, value);
          point += point_stride;
        });
  }
}

template <int Side>
void spread(Input values, const TiledImages& images, Range tiles, Range channels, const Points& to) {
  values = values + channels.begin;
  alignas(kCacheLine) float copy[Side][Side][kWidestBlock];
  Square<Side> square(images, tiles.begin);
  for (int64_t tile = 0; tile < tiles.size; ++tile, square.next()) {
    float* row = to.from_row(tile).data;
    if (square.is_plain(values.dtype, channels.size)) {
      spread_square<Side>(static_cast<const float*>(values.data) + square.index(0, 0), images.columns * images.channels,
                          images.channels, channels.size, row, to.stride());
      continue;
    }
    const Range rows = square.rows();
    const Range columns = square.columns();
    for (int64_t i = 0; i < Side; ++i) {
      const int64_t inside = i >= rows.begin && i < rows.begin + rows.size ? columns.size : 0;
      for (int64_t j = 0; j < Side; ++j) {
        if (j >= columns.begin && j < columns.begin + inside) continue;
        for (int64_t c = 0; c < kWidestBlock; c += kLanes) store(copy[i][j] + c, Vec(0));
      }
      if (inside == 0) continue;
      pack_rows({values + square.index(i, columns.begin), images.channels, 1}, inside, channels.size,
                copy[i][columns.begin], kWidestBlock);
    }
    spread_square<Side>(copy[0][0], Side * kWidestBlock, kWidestBlock, channels.size, row, to.stride());
  }
}

// Returns zero in each lane whose results are all finite.
[[gnu::flatten, gnu::noinline]] Vec collect_square(const float* from, int64_t point_stride, const float* bias,
                                                   int64_t channels, float* to, int64_t row_stride,
                                                   int64_t pixel_stride) {
  Vec total(0);
  for (int64_t c = 0; c < channels; c += kLanes, from += kLanes, to += kLanes) {
    transform_square<6, kTileSide>([](const Line<6>& line) { return moments<kTileSide>(line); },
                                   [=](int i, int j) { return load(from + (6 * i + j) * point_stride); },
                                   [&, start = load(bias + c)](int i, int j, Vec value) {
                                     // Each point reaches a corner.
                                     if (i % (kTileSide - 1) == 0 && j % (kTileSide - 1) == 0)
                                       total = fma(value, Vec(0), total);
                                     store(to + i * row_stride + j * pixel_stride, value + start);
                                   });
  }
  return total;
}

}  // namespace

void spread_windows(Input values, const TiledImages& images, Range tiles, Range channels, const Points& to) {
  spread<6>(values, images, tiles, channels, to);
}

void spread_tiles(Input values, const TiledImages& images, Range tiles, Range channels, const Points& to) {
  spread<kTileSide>(values, images, tiles, channels, to);
}

bool collect_tiles(const Points& from, Input bias, Output values, const TiledImages& images, Range tiles,
                   Range channels) {
  values = values + channels.begin;
  alignas(kCacheLine) float start[kTileColumns] = {};
  if (bias) pack_rows({bias + channels.begin, 0, 1}, 1, channels.size, start, 0);
  alignas(kCacheLine) float copy[kTileSide][kTileSide][kTileColumns];
  Vec total(0);
  Square<kTileSide> square(images, tiles.begin);
  for (int64_t tile = 0; tile < tiles.size; ++tile, square.next()) {
    const float* row = from.from_row(tile).data;
    if (square.is_plain(values.dtype, channels.size)) {
      total += collect_square(row, from.stride(), start, channels.size,
                              static_cast<float*>(values.data) + square.index(0, 0), images.columns * images.channels,
                              images.channels);
      continue;
    }
    total +=
        collect_square(row, from.stride(), start, channels.size, copy[0][0], kTileSide * kTileColumns, kTileColumns);
    for (int64_t i = 0, rows = square.rows().size, columns = square.columns().size; i < rows; ++i) {
      for (int64_t j = 0; j < columns; ++j) {
        for_each_vector(channels.size, [=, pixel = copy[i][j], index = square.index(i, j)](int64_t c, int64_t count) {
          store(values, index + c, load(pixel + c), count);
        });
      }
    }
  }
  return __builtin_isfinite(sum_lanes(total));
}

}  // namespace wick::kernels::WICK_ISA::winograd
