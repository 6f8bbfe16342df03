// A convolution and the batch norm after it, which predict as one packed layer.
#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "runtime/tensor_impl.h"
#include "wick/nn/convolution.h"
#include "wick/nn/normalization.h"
#include "wick/packed.h"

namespace wick::models {

// It keeps the packed layer only while that can serve, and packs anew when a weight has changed. Threads may share one.
class FoldedConv {
 public:
  // relu(norm(conv(x)) + residual), in which the norm, the residual and the ReLU are each optional. The layers are
  // those that stand in the network now. Whatever has taken the place of a plain one, such as LoRA, is simply called.
  Tensor operator()(nn::Layer& conv, nn::Layer* norm, const Tensor& x, bool rectifies, const Tensor& residual = {});

 private:
  // What tells whether a tensor still has the values that it had.
  struct Stamp {
    explicit Stamp(const Tensor& tensor);
    bool operator==(const Stamp& other) const;

    std::weak_ptr<Storage> storage;
    uint64_t version = 0;
    Layout layout;
    // Nothing counts the writes through a pointer that was kept. These show the ones that replace a tensor's values.
    std::array<uint32_t, 16> samples{};
  };

  std::optional<PackedConv2d> packed(const nn::Layer& conv, const nn::Layer* norm, const Tensor& x, bool rectifies);

  std::mutex mutex_;
  std::optional<PackedConv2d> packed_;
  std::vector<Stamp> stamps_;
};

}  // namespace wick::models
