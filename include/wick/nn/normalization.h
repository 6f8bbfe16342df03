// The normalization layers, with PyTorch's names for their parameters and buffers.
#pragma once

#include <cstdint>
#include <optional>

#include "wick/nn/module.h"

namespace wick::nn {

/// The options of LayerNorm.
struct LayerNormOptions {
  double eps = 1e-5;               ///< Added to the variance.
  bool elementwise_affine = true;  ///< Whether there is a weight.
  bool bias = true;                ///< Whether there is a bias beside it.
};

/// layer_norm() with a learned weight and bias.
class LayerNorm : public Layer {
 public:
  /// Normalizes the last dimensions of its input, which must have this shape.
  explicit LayerNorm(const Shape& normalized_shape, const LayerNormOptions& options = {});

  Tensor forward(const Tensor& input) override;

  const Tensor weight;  ///< [normalized_shape], at first ones; or undefined
  const Tensor bias;    ///< [normalized_shape], at first zeros; or undefined

 private:
  Shape shape_;
  double eps_;
};

/// The options of RMSNorm.
struct RMSNormOptions {
  std::optional<double> eps{};     ///< Added to the mean square. By default as in rms_norm().
  bool elementwise_affine = true;  ///< Whether there is a weight.
};

/// rms_norm() with a learned weight.
class RMSNorm : public Layer {
 public:
  /// Normalizes the last dimensions of its input, which must have this shape.
  explicit RMSNorm(const Shape& normalized_shape, const RMSNormOptions& options = {});

  Tensor forward(const Tensor& input) override;

  const Tensor weight;  ///< [normalized_shape], at first ones; or undefined

 private:
  Shape shape_;
  std::optional<double> eps_;
};

/// The options of GroupNorm.
struct GroupNormOptions {
  double eps = 1e-5;   ///< Added to the variance.
  bool affine = true;  ///< Whether there are a weight and a bias.
};

/// group_norm() with a learned weight and bias.
class GroupNorm : public Layer {
 public:
  /// `num_groups` must divide `num_channels`.
  GroupNorm(int64_t num_groups, int64_t num_channels, const GroupNormOptions& options = {});

  Tensor forward(const Tensor& input) override;

  const Tensor weight;  ///< [C], at first ones; or undefined
  const Tensor bias;    ///< [C], at first zeros; or undefined

 private:
  int64_t groups_;
  double eps_;
};

/// The options of BatchNorm1d and BatchNorm2d.
struct BatchNormOptions {
  double eps = 1e-5;                     ///< Added to the variance.
  std::optional<double> momentum = 0.1;  ///< With none, all batches so far count the same.
  bool affine = true;                    ///< Whether there are a weight and a bias.
  bool track_running_stats = true;       ///< Without them, evaluation too uses the batch's statistics.
  /// Whether the first 1 / momentum batches count the same, so that the initial 0 and 1 leave no trace in a short run.
  bool average_first = false;
};

namespace detail {
/// Reading num_batches_tracked waits for a GPU, so it is read again only after someone else has changed it.
struct BatchCount {
  int64_t batches = 0;
  std::optional<uint64_t> version;
};
}  // namespace detail

/// What BatchNorm1d and BatchNorm2d share.
class BatchNorm : public Layer {
 public:
  Tensor forward(const Tensor& input) override { return forward_with(input, {}); }
  Tensor forward_with(const Tensor& input, const Epilogue& epilogue) override;
  /// Those that it was made with.
  const BatchNormOptions& options() const { return options_; }

  const Tensor weight;  ///< [C], at first ones; or undefined
  const Tensor bias;    ///< [C], at first zeros; or undefined
  /// [C], at first zeros. This and the next two are undefined without `track_running_stats`.
  const Tensor running_mean;
  const Tensor running_var;          ///< [C], at first ones. It follows the unbiased variance.
  const Tensor num_batches_tracked;  ///< One int64: the training batches so far.

 protected:
  /// `dims` is 1 for BatchNorm1d and 2 for BatchNorm2d.
  BatchNorm(int dims, int64_t num_features, const BatchNormOptions& options);

 private:
  int dims_;
  BatchNormOptions options_;
  detail::BatchCount count_;
};

/// batch_norm() of [N, C] or [N, C, L].
class BatchNorm1d : public BatchNorm {
 public:
  /// `num_features` is C.
  explicit BatchNorm1d(int64_t num_features, const BatchNormOptions& options = {})
      : BatchNorm(1, num_features, options) {}
};

/// batch_norm() of [N, C, H, W].
class BatchNorm2d : public BatchNorm {
 public:
  /// `num_features` is C.
  explicit BatchNorm2d(int64_t num_features, const BatchNormOptions& options = {})
      : BatchNorm(2, num_features, options) {}
};

}  // namespace wick::nn
