// Two small networks, and steps of training them in float16 with loss scaling.
#pragma once

#include <functional>
#include <memory>

#include "wick/models/small_cnn.h"
#include "wick/models/tag_transformer.h"
#include "wick/train/task.h"
#include "wick/wick.h"

namespace wick::test {

// Each has one batch, the same on every device.
struct Network {
  std::shared_ptr<nn::Module> module;
  train::Batch batch;
};

inline Network small_transformer(Device device) {
  manual_seed(1);
  const auto model = std::make_shared<models::TagTransformer>(models::TagTransformerOptions{.src_vocab_size = 12,
                                                                                            .tgt_vocab_size = 16,
                                                                                            .num_tags = 2,
                                                                                            .embed_dim = 16,
                                                                                            .num_heads = 2,
                                                                                            .dim_feedforward = 32,
                                                                                            .encoder_layers = 1,
                                                                                            .decoder_layers = 1});
  model->to(device);
  const data::PackedBatch batch = {{tensor({1, 10, 4, 5, 2, 1, 11, 6, 7, 8, 2}), Packing({5, 6})},
                                   {tensor({1, 4, 5, 9, 2, 1, 6, 15, 2}), Packing({5, 4})}};
  return {model, {7, [=] { return model->loss(batch, Reduction::kSum); }}};
}

inline Network copying_transformer(Device device) {
  manual_seed(1);
  const auto model = std::make_shared<models::TagTransformer>(models::TagTransformerOptions{.src_vocab_size = 12,
                                                                                            .tgt_vocab_size = 10,
                                                                                            .num_tags = 2,
                                                                                            .embed_dim = 16,
                                                                                            .num_heads = 2,
                                                                                            .dim_feedforward = 32,
                                                                                            .encoder_layers = 1,
                                                                                            .decoder_layers = 1,
                                                                                            .copy_spans = true});
  model->to(device);
  const data::PackedBatch batch = {{tensor({1, 10, 4, 5, 2, 1, 11, 6, 7, 8, 2}), Packing({5, 6})},
                                   {tensor({1, 4, 5, 9, 2, 1, 6, 7, 8, 2}), Packing({5, 5})}};
  return {model, {8, [=] { return model->loss(batch, Reduction::kSum); }}};
}

inline Network small_cnn(Device device) {
  manual_seed(2);
  const auto model = std::make_shared<nn::Sequential>(
      nn::Conv2d(1, 8, 3, {.padding = 1, .bias = false}), nn::BatchNorm2d(8, {.average_first = true}), nn::ReLU(),
      nn::MaxPool2d(2), nn::Conv2d(8, 8, 3), nn::ReLU(), nn::AdaptiveAvgPool2d(1), nn::Flatten(), nn::Linear(8, 3));
  model->to(device);
  const Tensor images = randn({4, 1, 8, 8}).contiguous(MemoryFormat::ChannelsLast);
  return {model, {4, [=] {
                    return cross_entropy((*model)(images.to(device)), tensor({0, 2, 1, 0}, device),
                                         {.reduction = Reduction::kSum});
                  }}};
}

}  // namespace wick::test
