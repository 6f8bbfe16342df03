// Distances between vectors.
#pragma once

#include "torch/detail/layer.h"

namespace torch::nn {

/// The dimension that holds the vectors, and a guard against dividing by zero.
struct CosineSimilarityOptions {
  TORCH_ARG(int64_t, dim) = 1;
  TORCH_ARG(double, eps) = 1e-8;
};

/// The order `p` of the norm, and an `eps` that is added to the difference.
struct PairwiseDistanceOptions {
  TORCH_ARG(double, p) = 2;
  TORCH_ARG(double, eps) = 1e-6;
  TORCH_ARG(bool, keepdim) = false;
};

/// The two as functions and as modules.
WICK_TORCH_LOSS(CosineSimilarity, cosine_similarity,
                wick::cosine_similarity(input, target, options.dim(), options.eps()));
WICK_TORCH_LOSS(PairwiseDistance, pairwise_distance,
                wick::pairwise_distance(input, target, options.p(), options.eps(), options.keepdim()));

}  // namespace torch::nn
