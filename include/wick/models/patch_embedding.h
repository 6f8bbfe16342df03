// The block that turns images into a transformer's tokens.
#pragma once

#include "wick/nn/layers.h"

namespace wick::models {

/// One token for each patch of an image, row by row, after a class token, and each with a learned position.
struct PatchEmbedding {
  nn::Slot<nn::Layer> projection{};  ///< A convolution whose stride is the size of its kernel.
  Tensor class_token{};              ///< Optional: [1, 1, width].
  Tensor positions{};                ///< [1, tokens, width].
  nn::Slot<nn::Dropout> dropout{};   ///< Optional: of the result.

  /// From [N, channels, height, width] to [N, tokens, width].
  Tensor operator()(const Tensor& images) const {
    // With the channels last, the convolution writes the tokens just as they are wanted.
    Tensor x = projection(images.contiguous(MemoryFormat::ChannelsLast)).permute({0, 2, 3, 1}).flatten(1, 2);
    if (class_token.defined()) x = cat({class_token.to(x.dtype()).expand({x.size(0), 1, x.size(2)}), x}, 1);
    x = x + positions;
    return dropout ? dropout(x) : x;
  }
};

}  // namespace wick::models
