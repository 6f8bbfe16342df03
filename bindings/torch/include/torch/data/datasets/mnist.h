// MNIST, and other images in its format.
#pragma once

#include <string>

#include "torch/data/datasets/base.h"

namespace torch::data::datasets {

/// Images [1, height, width] from 0 to 1 with int64 labels, from IDX files under MNIST's names, not gzipped.
class MNIST : public Dataset<MNIST> {
 public:
  enum class Mode { kTrain, kTest };

  explicit MNIST(const std::string& root, Mode mode = Mode::kTrain);

  Example<> get(size_t index) override;
  std::optional<size_t> size() const override;
  bool is_train() const noexcept { return mode_ == Mode::kTrain; }
  const Tensor& images() const { return images_; }
  const Tensor& targets() const { return targets_; }

 private:
  Mode mode_;
  Tensor images_;
  Tensor targets_;
};

}  // namespace torch::data::datasets
