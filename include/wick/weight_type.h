// How the matrices of a model can be held: as floats, or in blocks of small integers. docs/quantization.md has each.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "wick/dtype.h"

namespace wick {

/// GGUF's block formats. The digit is the number of bits in a value, besides its block's scales.
enum class Quantization : uint8_t { kNone, kQ8_0, kQ4_0, kQ4_1, kQ5_0, kQ5_1, kQ4_K, kQ5_K, kQ6_K, kIQ4_NL };

/// The enumerators, so that they need no `Quantization::`.
/// @{
inline constexpr Quantization kQ8_0 = Quantization::kQ8_0;
inline constexpr Quantization kQ4_0 = Quantization::kQ4_0;
inline constexpr Quantization kQ4_1 = Quantization::kQ4_1;
inline constexpr Quantization kQ5_0 = Quantization::kQ5_0;
inline constexpr Quantization kQ5_1 = Quantization::kQ5_1;
inline constexpr Quantization kQ4_K = Quantization::kQ4_K;
inline constexpr Quantization kQ5_K = Quantization::kQ5_K;
inline constexpr Quantization kQ6_K = Quantization::kQ6_K;
inline constexpr Quantization kIQ4_NL = Quantization::kIQ4_NL;
/// @}

/// A dtype of floats, or a block format.
struct WeightType {
  /// kInt8 stands for kQ8_0.
  constexpr WeightType(DType given)
      : dtype(given == kInt8 ? kFloat32 : given), quantization(given == kInt8 ? kQ8_0 : Quantization::kNone) {}
  constexpr WeightType(Quantization format) : quantization(format) {}

  /// Whether it is a block format.
  constexpr bool is_quantized() const { return quantization != Quantization::kNone; }
  /// The values in a block, of which a row must be a multiple. For floats it is 1.
  int64_t block_size() const;
  /// What so many values take in a file.
  int64_t bytes(int64_t values) const;
  /// The nearest type that rows of this length can have, or none. A K format gives way to one with blocks of 32 and
  /// more bits, as in llama.cpp.
  std::optional<WeightType> for_rows_of(int64_t columns) const;

  friend constexpr bool operator==(WeightType a, WeightType b) = default;

  DType dtype = kFloat32;     ///< Of the floats. Blocks stand for float32.
  Quantization quantization;  ///< kNone for floats.
};

/// All that matrices can be held as.
std::span<const WeightType> weight_types();
/// Such as "float16" or "q4_k".
const char* to_string(WeightType type);
/// The type of such a name, in either case. It also takes "f32", "f16", "bf16" and "int8".
std::optional<WeightType> find_weight_type(std::string_view name);

}  // namespace wick
