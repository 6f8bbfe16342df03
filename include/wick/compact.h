// Frozen weights in less memory: 16-bit floats, or blocks of 4 to 8 bits.
#pragma once

#include "wick/ops/linear.h"
#include "wick/tensor.h"
#include "wick/weight_type.h"

namespace wick {

/// A matrix that is not trained.
struct CompactMatrix {
  /// Floats of up to 32 bits as [rows, columns], or blocks as uint8 [panels, bytes], with 32 rows in a panel.
  Tensor values;
  Quantization quantization = Quantization::kNone;  ///< The format of the blocks, if it has any.
  Shape quantized_sizes{};                          ///< With blocks: the rows and columns that they stand for.

  /// How it is held.
  WeightType type() const { return quantization == Quantization::kNone ? WeightType(values.dtype()) : quantization; }
  /// [rows, columns], however it is held.
  Shape sizes() const { return quantization == Quantization::kNone ? values.sizes() : quantized_sizes; }
  /// The same on a device.
  CompactMatrix to(Device device) const { return {values.to(device), quantization, quantized_sizes}; }
  /// A view of some rows. In a quantized matrix the first must be a multiple of 32.
  CompactMatrix rows(int64_t first, int64_t count) const;
};

/// The matrix as kFloat32, kFloat16, kBFloat16 or a block format. For that, its rows must be whole blocks, and its
/// values finite.
CompactMatrix compact(const Tensor& matrix, WeightType type);
/// The float32 values that it stands for.
Tensor widen(const CompactMatrix& matrix);

/// The matrix whose blocks are the rows of a uint8 tensor, as a GGUF file has them.
CompactMatrix from_blocks(const Tensor& blocks, Quantization format);
/// Those of a quantized matrix, on the CPU.
Tensor to_blocks(const CompactMatrix& matrix);

/// linear() with a weight [out, in] that gets no gradient. The bias may be of any floating-point dtype. Floats are
/// widened as they are read. Blocks are multiplied as integers, with each 32 inputs rounded to 8 bits, and the input's
/// gradient is that of the widened matrix.
Tensor compact_linear(const Tensor& input, const CompactMatrix& weight, const Tensor& bias = {},
                      const Epilogue& epilogue = {});
/// The listed rows, in float32.
Tensor compact_embedding(const CompactMatrix& weight, const Tensor& indices);

}  // namespace wick
