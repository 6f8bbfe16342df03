// A tensor as a dataset.
#pragma once

#include <vector>

#include "torch/data/datasets/base.h"

namespace torch::data::datasets {

/// The slices of a tensor's first dimension.
struct TensorDataset : Dataset<TensorDataset, TensorExample> {
  explicit TensorDataset(Tensor given);
  explicit TensorDataset(const std::vector<Tensor>& tensors);

  TensorExample get(size_t index) override;
  std::optional<size_t> size() const override;

  Tensor tensor;
};

}  // namespace torch::data::datasets
