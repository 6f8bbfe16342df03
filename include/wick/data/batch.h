// Batches of token sequences, as collate functions make them and models take them.
#pragma once

#include <cstdint>

#include "wick/attention.h"
#include "wick/tensor.h"

namespace wick::data {

/// The ids that every vocabulary starts with: padding, the beginning and the end of a sequence, and an unknown token.
/// @{
inline constexpr int64_t kPad = 0;
inline constexpr int64_t kBos = 1;
inline constexpr int64_t kEos = 2;
inline constexpr int64_t kUnk = 3;
/// @}

/// Sequences laid end to end, with no padding.
struct PackedSequences {
  Tensor tokens;    ///< int64 [packing.tokens()]
  Packing packing;  ///< Where each sequence lies in `tokens`.
};

/// Source and target sequences in pairs. Each starts with BOS and ends with EOS.
struct PackedBatch {
  PackedSequences source;  ///< What the encoder reads.
  PackedSequences target;  ///< What the decoder should give.

  /// A copy in page-locked memory, for LoaderOptions::pin_memory.
  PackedBatch pin_memory() const {
    return {{source.tokens.pin_memory(), source.packing}, {target.tokens.pin_memory(), target.packing}};
  }
};

/// The same as int64 [length, batch] tensors filled up with PAD. A mask is 1 at a real token.
struct PaddedBatch {
  Tensor src;       ///< The source ids.
  Tensor src_mask;  ///< Of the same shape.
  Tensor tgt;       ///< The target ids.
  Tensor tgt_mask;  ///< Of the same shape.

  /// A copy in page-locked memory, for LoaderOptions::pin_memory.
  PaddedBatch pin_memory() const {
    return {src.pin_memory(), src_mask.pin_memory(), tgt.pin_memory(), tgt_mask.pin_memory()};
  }
};

}  // namespace wick::data
