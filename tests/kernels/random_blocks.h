// Quantized matrices for tests, made from their blocks' fields and not by rounding floats.
#pragma once

#include <bit>

#include "kernels/quantized/formats.h"
#include "tests/kernels/guarded.h"

namespace wick::test {

inline uint16_t half_bits(double value) { return std::bit_cast<uint16_t>(Half(static_cast<float>(value))); }

inline std::vector<Quantization> block_formats() {
  std::vector<Quantization> all;
  for (const WeightType type : weight_types()) {
    if (type.is_quantized()) all.push_back(type.quantization);
  }
  return all;
}

// The bytes of a file. fill(traits, block, row) gives each block its fields.
template <class Fill>
std::vector<uint8_t> blocks_of(Quantization format, int64_t rows, int64_t columns, const Fill& fill) {
  std::vector<uint8_t> bytes(WeightType(format).bytes(rows * columns));
  kernels::with_format(format, [&]<class F>(F traits) {
    for (int64_t i = 0; i < rows * columns / F::kValues; ++i) {
      typename F::Block block = {};
      fill(traits, block, i * F::kValues / columns);
      F::write(block, &bytes[i * F::kBytes]);
    }
  });
  return bytes;
}

// All bits are random but those of the two float16 numbers, which have either sign and keep the values within 2.
inline std::vector<uint8_t> random_blocks(Quantization format, int64_t rows, int64_t columns, Dice& dice) {
  return blocks_of(format, rows, columns, [&]<class F>(F, typename F::Block& block, int64_t /*row*/) {
    uint32_t words[F::kBytes / 4 + 1];
    for (uint32_t& word : words) word = static_cast<uint32_t>(dice.between(0, UINT32_MAX));
    F::read(reinterpret_cast<const uint8_t*>(words), block);
    const double unit = F::kHasGroupScales ? 1.0 / 64 : 1;
    block.scale = half_bits(dice.signed_unit() * unit / (1 << F::kLevelBits));
    block.minimum = half_bits(dice.signed_unit() * unit);
  });
}

}  // namespace wick::test
