// A loss over many rows whose intermediate values, such as logits, are too large to hold for all rows at once.
#pragma once

#include <functional>
#include <vector>

#include "wick/tensor.h"

namespace wick::models {

// The loss of some rows, which start at row `first` of the whole, summed.
using ChunkLoss = std::function<Tensor(const Tensor& rows, int64_t first)>;

// The sum of `loss` over chunks of at most `most_rows` rows. Each chunk's gradients, for its rows and for those of
// `parameters` that need one, are computed at once. So nothing else of it is kept, and nothing runs twice.
Tensor chunked_loss(const Tensor& rows, int64_t most_rows, std::vector<Tensor> parameters, const ChunkLoss& loss);

}  // namespace wick::models
