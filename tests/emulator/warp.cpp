// The steps that a warp takes together. The layouts are written from the PTX manual, and share no code with wick's.
#include "tests/emulator/warp.h"

#include "tests/emulator/block.h"
#include "tests/emulator/emulator.h"

namespace wick::emulator {
namespace {

float decode(uint32_t pair, int i, bool bfloat) {
  const uint32_t bits = pair >> (i % 2 * 16) & 0xffffU;
  if (bfloat) return __builtin_bit_cast(float, bits << 16U);
  const uint32_t magnitude = bits & 0x7fffU;
  const float size = magnitude < 0x400    ? static_cast<float>(magnitude) * 0x1p-24F
                     : magnitude < 0x7c00 ? __builtin_bit_cast(float, (magnitude << 13U) + (112U << 23U))
                                          : __builtin_bit_cast(float, magnitude << 13U | 0x7f800000U);
  return bits > 0x7fff ? -size : size;
}

}  // namespace

void shuffle(void* const* lanes) {
  for (int lane = 0; lane < kLanes; ++lane) {
    auto& mine = *static_cast<Shuffle*>(lanes[lane]);
    mine.received = static_cast<const Shuffle*>(lanes[lane ^ mine.mask])->sent;
  }
}

void load_matrices(void* const* lanes) {
  for (int lane = 0; lane < kLanes; ++lane) {
    auto& mine = *static_cast<MatrixLoad*>(lanes[lane]);
    for (int matrix = 0; matrix < 4; ++matrix) {
      const auto at = [&](int row, int column) -> uint32_t {
        const auto& owner = *static_cast<const MatrixLoad*>(lanes[8 * matrix + (mine.transposed ? column : row)]);
        return owner.row.values[mine.transposed ? row : column];
      };
      mine.received[matrix] = at(lane / 4, lane % 4 * 2) | at(lane / 4, lane % 4 * 2 + 1) << 16U;
    }
  }
}

void multiply(void* const* lanes) {
  ++counts().tensor_core_steps;
  float a[16][16];
  float b[16][8];
  for (int lane = 0; lane < kLanes; ++lane) {
    const auto& mine = *static_cast<const Multiplication*>(lanes[lane]);
    const int group = lane >> 2;
    const int pair = lane % 4 * 2;
    for (int i = 0; i < 8; ++i) {
      const bool upper = i < 2 || (i >= 4 && i < 6);
      a[upper ? group : group + 8][pair + i % 2 + (i < 4 ? 0 : 8)] = decode(mine.a[i / 2], i, mine.bfloat);
    }
    for (int i = 0; i < 4; ++i) b[pair + i % 2 + (i < 2 ? 0 : 8)][group] = decode(mine.b[i / 2], i, mine.bfloat);
  }
  float c[16][8] = {};
  for (int row = 0; row < 16; ++row) {
    for (int p = 0; p < 16; ++p) {
      for (int column = 0; column < 8; ++column) c[row][column] += a[row][p] * b[p][column];
    }
  }
  for (int lane = 0; lane < kLanes; ++lane) {
    auto& mine = *static_cast<Multiplication*>(lanes[lane]);
    for (int i = 0; i < 4; ++i) mine.c[i] += c[(lane >> 2) + (i < 2 ? 0 : 8)][lane % 4 * 2 + i % 2];
  }
}

}  // namespace wick::emulator
