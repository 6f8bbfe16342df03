// Turns the masks of an attention layer into the one that the attention op takes.
#pragma once

#include "wick/nn/transformer.h"

namespace wick::nn {

// Both masks as one that is added to scores of the shape [batch, heads, queries, keys]. Undefined if there is none.
Tensor combined_mask(const AttentionContext& context, const Shape& scores);

}  // namespace wick::nn
