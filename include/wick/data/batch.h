// Batches of token sequences, as collate functions make them and models take them.
#pragma once

#include <cstdint>

#include "wick/attention.h"
#include "wick/tensor.h"

namespace wick::data {

/// The ids that every vocabulary starts with.
inline constexpr int64_t kPad = 0;
inline constexpr int64_t kBos = 1;
inline constexpr int64_t kEos = 2;
inline constexpr int64_t kUnk = 3;

/// Sequences laid end to end, with no padding.
struct PackedSequences {
  Tensor tokens;  ///< int64 [packing.tokens()]
  Packing packing;
};

/// Source and target sequences in pairs. Each starts with BOS and ends with EOS.
struct PackedBatch {
  PackedSequences source;
  PackedSequences target;

  PackedBatch pin_memory() const {
    return {{source.tokens.pin_memory(), source.packing}, {target.tokens.pin_memory(), target.packing}};
  }
};

/// The same as int64 [length, batch] tensors filled up with PAD. A mask is 1 at a real token.
struct PaddedBatch {
  Tensor src;
  Tensor src_mask;
  Tensor tgt;
  Tensor tgt_mask;

  PaddedBatch pin_memory() const {
    return {src.pin_memory(), src_mask.pin_memory(), tgt.pin_memory(), tgt_mask.pin_memory()};
  }
};

}  // namespace wick::data
