// How a quantized matrix lies in memory, on any device: in panels of 32 interleaved rows.
//
// A panel has its blocks one after the other. Each field of a block stands 32 times side by side, once for each row, so
// a vector load gives a lane to each row, and no sum has to cross lanes. The codes come in quads: four neighbours in
// the four bytes of a word, which is what a CPU's or a GPU's integer dot product takes.
#pragma once

#include "kernels/quantized/formats.h"

namespace wick::kernels {

inline constexpr int kPanelRows = 32;
inline constexpr int kQuads = kStep / 4;
inline constexpr int kPlaneBytes = 4 * kPanelRows;  // of one word for each row

// Where the fields of a panel's block start, in bytes.
template <class F>
struct PanelBlock {
  static constexpr int kSteps = F::kValues / kStep;
  static constexpr int kGroupBytes = F::kHasGroupScales ? F::kGroups * kPanelRows : 0;

  static constexpr int kScale = 0;  // these two are float16
  static constexpr int kMinimum = 2 * kPanelRows;
  static constexpr int kScales = (F::kHasMinimum ? 4 : 2) * kPanelRows;  // these two are a byte for each group
  static constexpr int kMinimums = kScales + kGroupBytes;
  static constexpr int kCodes = kMinimums + (F::kHasMinimum ? kGroupBytes : 0);
  static constexpr int kStepBytes = F::kBits * kPlaneBytes;  // a step's codes take as many planes as a code has bits
  static constexpr int kBytes = kCodes + kSteps * kStepBytes;
};

// Quad q of a step, from plane(i), which gives a word or a vector of words. With 8 bits, plane q is that quad. With
// fewer, planes 0 to 3 have the nibbles of quads q and q + 4, and the others have the quads' high bits in turn.
template <int Bits, class Plane>
WICK_INLINE auto quad_of(int q, const Plane& plane) {
  using Word = decltype(plane(0));
  if constexpr (Bits == 8) {
    return plane(q);
  } else {
    const Word low = (q < 4 ? plane(q) : plane(q - 4) >> 4U) & Word(0x0f0f0f0fU);
    if constexpr (Bits == 4) {
      return low;
    } else {
      const unsigned at = q * (Bits - 4) % 8;
      const Word high = plane(4 + q * (Bits - 4) / 8);
      return low ^ ((at < 4 ? high << (4 - at) : high >> (at - 4)) & Word(Bits == 5 ? 0x10101010U : 0x30303030U));
    }
  }
}

// Puts a block into a row of a panel's block.
template <class F>
WICK_INLINE void interleave(const typename F::Block& block, int64_t row, uint8_t* __restrict to) {
  using At = PanelBlock<F>;
  std::memcpy(to + At::kScale + 2 * row, &block.scale, 2);
  if (F::kHasMinimum) std::memcpy(to + At::kMinimum + 2 * row, &block.minimum, 2);
  for (int g = 0; g < F::kGroups && F::kHasGroupScales; ++g) {
    to[At::kScales + g * kPanelRows + row] = block.scales[g];
    if (F::kHasMinimum) to[At::kMinimums + g * kPanelRows + row] = block.minimums[g];
  }
  for (int step = 0; step < At::kSteps; ++step) {
    uint32_t planes[F::kBits] = {};
    WICK_UNROLL
    for (int q = 0; q < kQuads; ++q) {
      uint32_t quad = 0;
      std::memcpy(&quad, block.codes + step * kStep + 4 * q, 4);
      if constexpr (F::kBits == 8) {
        planes[q] = quad;
      } else {
        planes[q % 4] |= (quad & 0x0f0f0f0fU) << q / 4 * 4;
        constexpr int kHigh = F::kBits - 4;
        if constexpr (kHigh > 0) planes[4 + q * kHigh / 8] |= (quad >> 4 & 0x03030303U) << q * kHigh % 8;
      }
    }
    WICK_UNROLL
    for (int i = 0; i < F::kBits; ++i)
      std::memcpy(to + At::kCodes + step * At::kStepBytes + i * kPlaneBytes + 4 * row, &planes[i], 4);
  }
}

// And takes it out again.
template <class F>
WICK_INLINE typename F::Block deinterleave(const uint8_t* from, int64_t row) {
  using At = PanelBlock<F>;
  typename F::Block block = {};
  std::memcpy(&block.scale, from + At::kScale + 2 * row, 2);
  if (F::kHasMinimum) std::memcpy(&block.minimum, from + At::kMinimum + 2 * row, 2);
  for (int g = 0; g < F::kGroups && F::kHasGroupScales; ++g) {
    block.scales[g] = static_cast<int8_t>(from[At::kScales + g * kPanelRows + row]);
    if (F::kHasMinimum) block.minimums[g] = static_cast<int8_t>(from[At::kMinimums + g * kPanelRows + row]);
  }
  for (int i = 0; i < F::kValues / 4; ++i) {
    const uint32_t quad = quad_of<F::kBits>(i % kQuads, [&](int plane) {
      uint32_t word = 0;
      std::memcpy(&word, from + At::kCodes + i / kQuads * At::kStepBytes + plane * kPlaneBytes + 4 * row, 4);
      return word;
    });
    std::memcpy(block.codes + 4 * i, &quad, 4);
  }
  return block;
}

}  // namespace wick::kernels
