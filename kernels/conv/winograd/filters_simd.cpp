// Winograd's transforms of weights. A weight keeps each filter's taps together, so they are transposed into lanes.
#include "kernels/cache.h"
#include "kernels/conv/winograd/polynomials_simd.h"
#include "kernels/conv/winograd/transforms_simd.h"
#include "kernels/gemm/pack_simd.h"
#include "kernels/simd/strided.h"

namespace wick::kernels::WICK_ISA::winograd {
namespace {

constexpr int64_t kPaddedTaps = 16;  // whole vectors in any instruction set

// Takes a filter for each lane, and reads kPaddedTaps values of each.
[[gnu::flatten, gnu::noinline]] void spread_lanes(const float* from, int64_t stride, bool flipped, float* to,
                                                  int64_t point_stride) {
  Vec taps[kTaps];
  WICK_UNROLL
  for (int first = 0; first < kTaps; first += kLanes) {
    Vec square[kLanes];
    gather_square({from + first, kFloat32}, stride, square);
    WICK_UNROLL
    for (int i = 0; i < smaller(kLanes, kTaps - first); ++i) taps[first + i] = square[i];
  }
  WICK_UNROLL
  for (int i = 0; i < kTaps / 2; ++i) {
    const Vec early = taps[i];
    if (flipped) taps[i] = taps[kTaps - 1 - i];
    if (flipped) taps[kTaps - 1 - i] = early;
  }
  transform_square<3, 6>([](const Line<3>& line) { return normalize(evaluate(line)); },
                         [&](int i, int j) { return taps[3 * i + j]; },
                         [&](int /*i*/, int /*j*/, Vec value) {
                           store(to, value);
                           to += point_stride;
                         });
}

}  // namespace

void spread_filters(const Filters& filters, Range inputs, Range outputs, const Points& to) {
  alignas(kCacheLine) float copy[kLanes][kPaddedTaps];
  for (int64_t j = 0; j < outputs.size; j += kLanes) {
    const int64_t lanes = smaller(kLanes, outputs.size - j);
    for (int64_t i = 0; i < inputs.size; ++i) {
      const int64_t first = (inputs.begin + i) * filters.input_stride + (outputs.begin + j) * filters.output_stride;
      const bool has_room = first + (lanes - 1) * filters.output_stride + kPaddedTaps <= filters.size;
      float* place = to.from_row(i).data + j;
      if (filters.values.dtype == kFloat32 && lanes == kLanes && has_room) {
        spread_lanes(static_cast<const float*>(filters.values.data) + first, filters.output_stride, filters.flipped,
                     place, to.stride());
        continue;
      }
      std::memset(copy + lanes, 0, (kLanes - lanes) * sizeof(copy[0]));
      pack_rows({filters.values + first, filters.output_stride, 1}, lanes, has_room ? kPaddedTaps : kTaps, copy[0],
                kPaddedTaps);
      spread_lanes(copy[0], kPaddedTaps, filters.flipped, place, to.stride());
    }
  }
}

[[gnu::flatten]] void collect_taps(const Points& from, int64_t rows, int64_t columns, bool add, float* taps) {
  const int64_t stride = from.stride();
  for (int64_t row = 0; row < rows; ++row, taps += kTaps * kTileColumns) {
    for (int64_t c = 0; c < columns; c += kLanes) {
      transform_square<6, 3>(
          [](const Line<6>& line) { return moments<3>(normalize(line)); },
          [=, first = from.from_row(row).data + c](int i, int j) { return load(first + (6 * i + j) * stride); },
          [=](int i, int j, Vec value) {
            float* tap = taps + (3 * i + j) * kTileColumns + c;
            store(tap, add ? load(tap) + value : value);
          });
    }
  }
}

[[gnu::flatten]] bool write_taps(const float* taps, int64_t columns, Output to) {
  alignas(kCacheLine) float filters[kTileColumns * kTaps + kPaddedTaps];
  Vec total(0);
  for (int64_t c = 0; c < columns; c += kLanes) {
    Vec squares[kPaddedTaps / kLanes][kLanes];
    WICK_UNROLL
    for (int i = 0; i < kPaddedTaps; ++i) {
      squares[i / kLanes][i % kLanes] = i < kTaps ? load(taps + i * kTileColumns + c) : Vec(0);
      if (i < kTaps) total += squares[i / kLanes][i % kLanes];
    }
    for (Vec(&square)[kLanes] : squares) transpose(square);
    // Each filter's padding is overwritten by the next.
    WICK_UNROLL
    for (int lane = 0; lane < kLanes; ++lane) {
      for (int i = 0; i < kPaddedTaps; i += kLanes) store(filters + (c + lane) * kTaps + i, squares[i / kLanes][lane]);
    }
  }
  for_each_vector(columns * kTaps, [&, to](int64_t i, int64_t count) { store(to, i, load(filters + i), count); });
  return __builtin_isfinite(sum_lanes(total));
}

}  // namespace wick::kernels::WICK_ISA::winograd
