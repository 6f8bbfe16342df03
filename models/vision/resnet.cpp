// Builds a ResNet from its table of depths.
#include "wick/models/resnet.h"

#include <vector>

#include "runtime/autograd/recomputation.h"
#include "runtime/fail.h"
#include "wick/autograd.h"
#include "wick/modes.h"
#include "wick/nn/convolution.h"
#include "wick/nn/init.h"
#include "wick/nn/layers.h"
#include "wick/nn/normalization.h"
#include "wick/nn/spatial.h"

namespace wick::models {
namespace {

constexpr int64_t kStemWidth = 64;
constexpr int64_t kBottleneckExpansion = 4;

struct Layout {
  int64_t depth;
  bool bottleneck;
  std::array<int64_t, 4> blocks;  // in each stage
};

constexpr Layout kLayouts[] = {
    {18, false, {2, 2, 2, 2}},  {34, false, {3, 4, 6, 3}},  {50, true, {3, 4, 6, 3}},
    {101, true, {3, 4, 23, 3}}, {152, true, {3, 8, 36, 3}},
};

const Layout& layout_of(int64_t depth) {
  for (const Layout& layout : kLayouts) {
    if (layout.depth == depth) return layout;
  }
  fail("ResNet", "the depth must be 18, 34, 50, 101 or 152, not ", depth);
}

// One convolution of a block.
struct Filter {
  int64_t channels;
  int64_t size;
  int64_t stride;
};

// It needs no bias, as a batch norm follows.
nn::Conv2d convolution(int64_t in_channels, const Filter& filter) {
  nn::Conv2d layer(in_channels, filter.channels, filter.size,
                   {.stride = filter.stride, .padding = filter.size / 2, .bias = false});
  nn::init::kaiming_normal_(layer.weight, 0, nn::init::FanMode::kFanOut, "relu");
  return layer;
}

// A bottleneck strides in its 3x3 convolution, as in torchvision and timm. The paper strides in the first 1x1.
std::vector<Filter> block_filters(bool bottleneck, int64_t width, int64_t stride) {
  if (bottleneck) return {{width, 1, 1}, {width, 3, stride}, {kBottleneckExpansion * width, 1, 1}};
  return {{width, 3, stride}, {width, 3, 1}};
}

// relu(shortcut(x) + branch(x)), where the branch is a chain of convolutions and batch norms.
class Block : public nn::Layer {
 public:
  Block(int64_t in_channels, const std::vector<Filter>& filters) {
    int64_t channels = in_channels;
    int64_t stride = 1;
    for (const Filter& filter : filters) {
      const size_t number = branch_.size() + 1;
      branch_.push_back({add(concat("conv", number), convolution(channels, filter)),
                         add(concat("bn", number), nn::BatchNorm2d(filter.channels))});
      channels = filter.channels;
      stride *= filter.stride;
    }
    if (channels == in_channels && stride == 1) return;
    downsample_ =
        add("downsample", nn::Sequential(convolution(in_channels, {channels, 1, stride}), nn::BatchNorm2d(channels)));
  }

  Tensor forward(const Tensor& input) override {
    if (checkpoints_blocks()) return autograd::checkpoint([this](const Tensor& x) { return forward(x); }, input);
    Tensor x = input;
    for (size_t i = 0; i + 1 < branch_.size(); ++i) x = branch_[i](x, {.activation = Activation::kRelu});
    return relu(branch_.back()(x, {.residual = downsample_ ? downsample_(input) : input}));
  }

 private:
  struct Unit {
    nn::Slot<nn::Layer> conv;
    nn::Slot<nn::Layer> norm;
    Tensor operator()(const Tensor& x, const Epilogue& epilogue) const { return norm->forward_with(conv(x), epilogue); }
  };

  std::vector<Unit> branch_;
  nn::Slot<nn::Layer> downsample_;
};

}  // namespace

ResNet::ResNet(const ResNetOptions& options) : winograd_(options.winograd) {
  const Layout& layout = layout_of(options.depth);
  conv1_ = add("conv1", convolution(options.in_channels, {kStemWidth, 7, 2}));
  bn1_ = add("bn1", nn::BatchNorm2d(kStemWidth));
  maxpool_ = add("maxpool", nn::MaxPool2d(3, {.stride = 2, .padding = 1}));
  int64_t channels = kStemWidth;
  for (size_t stage = 0; stage < stages_.size(); ++stage) {
    nn::Sequential blocks;
    for (int64_t block = 0; block < layout.blocks[stage]; ++block) {
      const int64_t stride = stage > 0 && block == 0 ? 2 : 1;
      const std::vector<Filter> filters = block_filters(layout.bottleneck, kStemWidth << stage, stride);
      blocks.push_back(Block(channels, filters));
      channels = filters.back().channels;
    }
    stages_[stage] = add(concat("layer", stage + 1), std::move(blocks));
  }
  avgpool_ = add("avgpool", nn::AdaptiveAvgPool2d(1));
  fc_ = add("fc", nn::Linear(channels, options.num_classes));
}

Tensor ResNet::features(const Tensor& images) {
  if (images.dim() != 4) fail("ResNet", "expected images [N, C, H, W], got ", images.sizes());
  const WinogradGuard winograd(winograd_);
  const auto stem = [this](const Tensor& input) {
    Tensor x = conv1_(input.contiguous(MemoryFormat::ChannelsLast));
    x = bn1_->forward_with(x, {.activation = Activation::kRelu});
    return maxpool_(x);
  };
  Tensor x = checkpoints_blocks() ? autograd::checkpoint(stem, images) : stem(images);
  for (const nn::Slot<nn::Layer>& stage : stages_) x = stage(x);
  return avgpool_(x).flatten(1);
}

}  // namespace wick::models
