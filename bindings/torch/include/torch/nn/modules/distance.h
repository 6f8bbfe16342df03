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

namespace functional {

using CosineSimilarityFuncOptions = CosineSimilarityOptions;
using PairwiseDistanceFuncOptions = PairwiseDistanceOptions;

/// The cosine of the angle between corresponding vectors.
Tensor cosine_similarity(const Tensor& a, const Tensor& b, const CosineSimilarityFuncOptions& options = {});
/// The p-norm of a - b + eps along the last dimension.
Tensor pairwise_distance(const Tensor& a, const Tensor& b, const PairwiseDistanceFuncOptions& options = {});

}  // namespace functional

/// The same two as modules.
WICK_TORCH_LOSS(CosineSimilarity, functional::cosine_similarity);
WICK_TORCH_LOSS(PairwiseDistance, functional::pairwise_distance);

}  // namespace torch::nn
