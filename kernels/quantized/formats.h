// One traits type for each of GGUF's block formats: what its codes stand for, and where a file keeps them.
//
// A row is cut into blocks, and a block into groups. In every format, a value is
//   group's scale * (level(code) - kZero) + group's minimum.
#pragma once

#include <cstdint>
#include <cstring>

#include "kernels/inline.h"
#include "wick/weight_type.h"

namespace wick::kernels {

// The kernels go along a row by so many values. It is the smallest block, and the block of the activations.
inline constexpr int kStep = 32;

template <int Values, int Bits, int Zero, bool HasMinimum, int Group = kStep>
struct BlockFormat {
  static constexpr int kValues = Values;  // in a block
  static constexpr int kGroup = Group;    // the values that share a scale
  static constexpr int kGroups = Values / Group;
  static constexpr int kBits = Bits;       // of a code
  static constexpr int kLevelBits = Bits;  // of its level
  static constexpr int kZero = Zero;
  static constexpr bool kHasMinimum = HasMinimum;
  static constexpr bool kHasGroupScales = kGroups > 1;

  WICK_INLINE static int level(int code) { return code; }

  // A block with its fields apart. With one group, `scale` and `minimum` are that group's. With more, group g has
  // scale * scales[g] and -minimum * minimums[g].
  struct Block {
    uint16_t scale;  // these two are float16
    uint16_t minimum;
    int8_t scales[kGroups];
    int8_t minimums[kGroups];
    uint8_t codes[Values];
  };
};

// Two runs of codes share their bytes: the first has the low four bits, and the second the high four.
template <int Count>
WICK_INLINE void read_nibbles(const uint8_t* __restrict from, uint8_t* __restrict codes) {
  for (int i = 0; i < Count; ++i) codes[i] = from[i] & 15;
  for (int i = 0; i < Count; ++i) codes[Count + i] = from[i] >> 4;
}
template <int Count>
WICK_INLINE void write_nibbles(const uint8_t* codes, uint8_t* to) {
  for (int i = 0; i < Count; ++i) to[i] = static_cast<uint8_t>((codes[i] & 15) | codes[Count + i] << 4);
}

// What codes have above their four bits. Runs of 32 share 32 bytes, in which each has the next `Width` bits.
template <int Width>
WICK_INLINE void read_high_bits(const uint8_t* __restrict from, uint8_t* __restrict codes) {
  WICK_UNROLL
  for (int run = 0; run < 8 / Width; ++run) {
    for (int i = 0; i < 32; ++i) codes[32 * run + i] |= (from[i] >> run * Width & ((1 << Width) - 1)) << 4;
  }
}
template <int Width>
WICK_INLINE void write_high_bits(const uint8_t* codes, uint8_t* to) {
  std::memset(to, 0, 32);
  for (int i = 0; i < 256 / Width; ++i) to[i % 32] |= static_cast<uint8_t>(codes[i] >> 4 << i / 32 * Width);
}

// The scale, and 32 signed bytes.
struct Q8_0 : BlockFormat<32, 8, 128, false> {
  static constexpr const char* kName = "q8_0";
  static constexpr int kBytes = 34;

  WICK_INLINE static void read(const uint8_t* __restrict from, Block& block) {
    std::memcpy(&block.scale, from, 2);
    for (int i = 0; i < 32; ++i) block.codes[i] = from[2 + i] ^ 128;
  }
  WICK_INLINE static void write(const Block& block, uint8_t* to) {
    std::memcpy(to, &block.scale, 2);
    for (int i = 0; i < 32; ++i) to[2 + i] = block.codes[i] ^ 128;
  }
};

// The scale, the minimum if there is one, a word of the fifth bits if there are any, and the nibbles.
template <int Bits, bool HasMinimum>
struct SmallBlocks : BlockFormat<32, Bits, HasMinimum ? 0 : 1 << (Bits - 1), HasMinimum> {
  using Block = typename SmallBlocks::BlockFormat::Block;
  static constexpr int kHead = HasMinimum ? 4 : 2;
  static constexpr int kBytes = kHead + 4 * Bits;

  WICK_INLINE static void read(const uint8_t* from, Block& block) {
    std::memcpy(&block, from, kHead);
    read_nibbles<16>(from + kBytes - 16, block.codes);
    WICK_UNROLL
    for (int i = 0; i < 8 && Bits == 5; ++i) {
      uint32_t four = 0;
      std::memcpy(&four, block.codes + 4 * i, 4);
      four |= (from[kHead + i / 2] >> i % 2 * 4 & 15U) * 0x02040810U & 0x10101010U;  // a bit to each byte
      std::memcpy(block.codes + 4 * i, &four, 4);
    }
  }
  WICK_INLINE static void write(const Block& block, uint8_t* to) {
    std::memcpy(to, &block, kHead);
    uint32_t fifth = 0;
    for (int i = 0; i < 32; ++i) fifth |= static_cast<uint32_t>(block.codes[i] >> 4) << i;
    if (Bits == 5) std::memcpy(to + kHead, &fifth, 4);
    write_nibbles<16>(block.codes, to + kBytes - 16);
  }
};

// clang-format off
struct Q4_0 : SmallBlocks<4, false> { static constexpr const char* kName = "q4_0"; };
struct Q4_1 : SmallBlocks<4, true>  { static constexpr const char* kName = "q4_1"; };
struct Q5_0 : SmallBlocks<5, false> { static constexpr const char* kName = "q5_0"; };
struct Q5_1 : SmallBlocks<5, true>  { static constexpr const char* kName = "q5_1"; };
// clang-format on

// Stored as Q4_0 is, but its sixteen levels lie closer together near zero, where most weights are.
struct IQ4_NL : SmallBlocks<4, false> {
  static constexpr const char* kName = "iq4_nl";
  static constexpr int kLevelBits = 8;
  static constexpr int kZero = 128;
  // From the lowest byte on, less kZero: -127 -104 -83 -65 -49 -35 -22 -10, and 1 13 25 38 53 69 89 113.
  static constexpr uint64_t kLowLevels = 0x766a5d4f3f2d1801U;
  static constexpr uint64_t kHighLevels = 0xf1d9c5b5a6998d81U;

  WICK_INLINE static int level(int code) {
    return static_cast<int>((code < 8 ? kLowLevels : kHighLevels) >> code % 8 * 8 & 255);
  }
};

// The scale and the minimum, 12 bytes with six bits of each for 8 groups, the fifth bits if any, and the nibbles.
template <int Bits>
struct SuperBlocks : BlockFormat<256, Bits, 0, true> {
  using Block = typename SuperBlocks::BlockFormat::Block;
  static constexpr int kBytes = 16 + 32 * Bits;

  // The first four groups have a byte for each number, whose top two bits belong to the last four.
  WICK_INLINE static void read(const uint8_t* from, Block& block) {
    std::memcpy(&block, from, 4);
    const uint8_t* six = from + 4;
    for (int g = 0; g < 4; ++g) {
      block.scales[g] = static_cast<int8_t>(six[g] & 63);
      block.minimums[g] = static_cast<int8_t>(six[4 + g] & 63);
      block.scales[4 + g] = static_cast<int8_t>((six[8 + g] & 15) | six[g] >> 6 << 4);
      block.minimums[4 + g] = static_cast<int8_t>(six[8 + g] >> 4 | six[4 + g] >> 6 << 4);
    }
    for (int i = 0; i < 4; ++i) read_nibbles<32>(from + kBytes - 128 + 32 * i, block.codes + 64 * i);
    if (Bits == 5) read_high_bits<1>(from + 16, block.codes);
  }
  WICK_INLINE static void write(const Block& block, uint8_t* to) {
    std::memcpy(to, &block, 4);
    uint8_t* six = to + 4;
    for (int g = 0; g < 4; ++g) {
      six[g] = static_cast<uint8_t>(block.scales[g] | block.scales[4 + g] >> 4 << 6);
      six[4 + g] = static_cast<uint8_t>(block.minimums[g] | block.minimums[4 + g] >> 4 << 6);
      six[8 + g] = static_cast<uint8_t>((block.scales[4 + g] & 15) | block.minimums[4 + g] << 4);
    }
    if (Bits == 5) write_high_bits<1>(block.codes, to + 16);
    for (int i = 0; i < 4; ++i) write_nibbles<32>(block.codes + 64 * i, to + kBytes - 128 + 32 * i);
  }
};

// clang-format off
struct Q4_K : SuperBlocks<4> { static constexpr const char* kName = "q4_k"; };
struct Q5_K : SuperBlocks<5> { static constexpr const char* kName = "q5_k"; };
// clang-format on

// The nibbles and then the top two bits, each by halves of the block, a signed byte for each of 16 groups, the scale.
struct Q6_K : BlockFormat<256, 6, 32, false, 16> {
  static constexpr const char* kName = "q6_k";
  static constexpr int kBytes = 210;

  WICK_INLINE static void read(const uint8_t* from, Block& block) {
    for (int half = 0; half < 2; ++half) {
      read_nibbles<64>(from + 64 * half, block.codes + 128 * half);
      read_high_bits<2>(from + 128 + 32 * half, block.codes + 128 * half);
    }
    std::memcpy(block.scales, from + 192, 16);
    std::memcpy(&block.scale, from + 208, 2);
  }
  WICK_INLINE static void write(const Block& block, uint8_t* to) {
    for (int half = 0; half < 2; ++half) {
      write_nibbles<64>(block.codes + 128 * half, to + 64 * half);
      write_high_bits<2>(block.codes + 128 * half, to + 128 + 32 * half);
    }
    std::memcpy(to + 192, block.scales, 16);
    std::memcpy(to + 208, &block.scale, 2);
  }
};

// Calls body(traits) for a format other than kNone.
template <class Body>
[[gnu::always_inline]] inline auto with_format(Quantization format, const Body& body) {
  switch (format) {
    case kQ4_0: return body(Q4_0());
    case kQ4_1: return body(Q4_1());
    case kQ5_0: return body(Q5_0());
    case kQ5_1: return body(Q5_1());
    case kQ4_K: return body(Q4_K());
    case kQ5_K: return body(Q5_K());
    case kQ6_K: return body(Q6_K());
    case kIQ4_NL: return body(IQ4_NL());
    default: return body(Q8_0());
  }
}

}  // namespace wick::kernels
