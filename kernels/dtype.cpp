// Names and promotion of dtypes, and the scalar conversions of the 16-bit floats.
#include "wick/dtype.h"

#include <algorithm>
#include <bit>

namespace wick {
namespace {

// value >> shift, rounded to the nearest integer and to the even one in a tie.
uint32_t shift_rounded(uint32_t value, uint32_t shift) {
  const uint32_t odd = (value >> shift) & 1U;
  return (value + (1U << (shift - 1)) - 1 + odd) >> shift;
}

constexpr uint32_t kInfinityBits = 0x7f800000;
constexpr uint32_t kBiasDifference = (127U - 15U) << 23U;

}  // namespace

const char* to_string(DType dtype) {
  constexpr const char* kNames[] = {"bool",    "uint8",    "int8",    "int32",  "int64",
                                    "float16", "bfloat16", "float32", "float64"};
  return kNames[static_cast<int>(dtype)];
}

DType promote_types(DType a, DType b) {
  const auto [low, high] = std::minmax(a, b);
  if (low == kUInt8 && high == kInt8) return kInt32;  // PyTorch gives int16, which wick lacks
  if (low == kFloat16 && high == kBFloat16) return kFloat32;
  return high;
}

Half::Half(float value) {
  const auto all = std::bit_cast<uint32_t>(value);
  const uint32_t magnitude = all & 0x7fffffffU;
  const uint32_t exponent = magnitude >> 23U;
  uint32_t result = 0;
  if (magnitude > kInfinityBits) {
    result = 0x7e00;
  } else if (exponent > 112) {  // at least 2^-14: normal, or too large
    result = std::min(shift_rounded(magnitude - kBiasDifference, 13), 0x7c00U);
  } else if (exponent > 101) {  // at least 2^-25: counted in units of 2^-24
    result = shift_rounded((magnitude & 0x7fffffU) | 0x800000U, 126 - exponent);
  }
  bits = static_cast<uint16_t>(((all >> 16U) & 0x8000U) | result);
}

Half::operator float() const {
  const uint32_t magnitude = bits & 0x7fffU;
  float result = static_cast<float>(magnitude) * 0x1p-24F;
  if (magnitude >= 0x7c00) {
    result = std::bit_cast<float>(kInfinityBits | (magnitude << 13U));
  } else if (magnitude >= 0x400) {
    result = std::bit_cast<float>((magnitude << 13U) + kBiasDifference);
  }
  return std::bit_cast<float>(std::bit_cast<uint32_t>(result) | ((bits & 0x8000U) << 16U));
}

BFloat16::BFloat16(float value) {
  const auto all = std::bit_cast<uint32_t>(value);
  bits = static_cast<uint16_t>((all & 0x7fffffffU) > kInfinityBits ? 0x7fc0 : shift_rounded(all, 16));
}

BFloat16::operator float() const { return std::bit_cast<float>(static_cast<uint32_t>(bits) << 16U); }

}  // namespace wick
