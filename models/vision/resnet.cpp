// Builds a ResNet from its table of depths.
#include "wick/models/resnet.h"

#include <typeinfo>
#include <vector>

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
  throw Error("ResNet: the depth must be 18, 34, 50, 101 or 152, not " + std::to_string(depth));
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
      const std::string number = std::to_string(branch_.size() + 1);
      branch_.push_back(
          {add("conv" + number, convolution(channels, filter)), add("bn" + number, nn::BatchNorm2d(filter.channels))});
      channels = filter.channels;
      stride *= filter.stride;
    }
    if (channels == in_channels && stride == 1) return;
    downsample_ =
        add("downsample", nn::Sequential(convolution(in_channels, {channels, 1, stride}), nn::BatchNorm2d(channels)));
  }

  Tensor forward(const Tensor& input) override {
    return run_block(input, [this](const Tensor& start) {
      Tensor x = start;
      for (size_t i = 0; i + 1 < branch_.size(); ++i) x = branch_[i](x);
      return branch_.back()(x, shortcut(start));
    });
  }

 private:
  struct Unit {
    nn::Slot<nn::Layer> conv;
    nn::Slot<nn::Layer> norm;
    nn::FoldedConv folded{};
    Tensor operator()(const Tensor& x, const Tensor& residual = {}) const {
      return folded(*conv, &*norm, x, true, residual);
    }
  };

  Tensor shortcut(const Tensor& x) const {
    if (!downsample_) return x;
    nn::Layer& layer = *downsample_;
    const auto* pair = typeid(layer) == typeid(nn::Sequential) ? static_cast<nn::Sequential*>(&layer) : nullptr;
    return pair != nullptr && pair->size() == 2 ? folded_downsample_((*pair)[0], &(*pair)[1], x, false) : layer(x);
  }

  std::vector<Unit> branch_;
  nn::Slot<nn::Layer> downsample_;
  nn::FoldedConv folded_downsample_;
};

// timm's arguments, with the values that leave the network the plain one. Those with null have no part in predicting,
// or would not fit the weights.
constexpr const char* kPlainArguments = R"({
  "act_layer": ["relu"], "avg_down": [false], "base_width": [64], "block_args": [{}], "block_reduce_first": [1],
  "cardinality": [1], "channels": [[64, 128, 256, 512]], "down_kernel_size": [1], "features_only": [false],
  "global_pool": ["avg", "fast", "fastavg"], "norm_layer": ["batchnorm", "batchnorm2d"], "output_stride": [32],
  "replace_stem_pool": [false], "stem_type": [""],
  "drop_block_rate": null, "layers": null, "stem_width": null, "zero_init_last": null})";

template <int64_t kDepth>
std::unique_ptr<nn::Module> make(const Scope& at, const Config& config) {
  check_timm_arguments(config, kPlainArguments);
  const ImageShape shape = ImageShape::of(config);
  return std::make_unique<ResNet>(at, ResNetOptions{kDepth, shape.num_classes, shape.channels});
}

}  // namespace

constinit const Architecture kResNet18 = {"resnet18", "ResNet", ResNet::kTask, make<18>};
constinit const Architecture kResNet34 = {"resnet34", "ResNet", ResNet::kTask, make<34>};
constinit const Architecture kResNet50 = {"resnet50", "ResNet", ResNet::kTask, make<50>};
constinit const Architecture kResNet101 = {"resnet101", "ResNet", ResNet::kTask, make<101>};
constinit const Architecture kResNet152 = {"resnet152", "ResNet", ResNet::kTask, make<152>};

ResNet::ResNet(const Scope& at, const ResNetOptions& options) : winograd_(options.winograd) {
  const Layout& layout = layout_of(options.depth);
  conv1_ = at.add("conv1", [&] { return convolution(options.in_channels, {kStemWidth, 7, 2}); });
  bn1_ = at.add("bn1", [] { return nn::BatchNorm2d(kStemWidth); });
  maxpool_ = at.add("maxpool", [] { return nn::MaxPool2d(3, {.stride = 2, .padding = 1}); });
  int64_t channels = kStemWidth;
  for (size_t stage = 0; stage < stages_.size(); ++stage) {
    stages_[stage] = at.add("layer" + std::to_string(stage + 1), [&] {
      nn::Sequential blocks;
      for (int64_t block = 0; block < layout.blocks[stage]; ++block) {
        const int64_t stride = stage > 0 && block == 0 ? 2 : 1;
        const std::vector<Filter> filters = block_filters(layout.bottleneck, kStemWidth << stage, stride);
        blocks.push_back(Block(channels, filters));
        channels = filters.back().channels;
      }
      return blocks;
    });
  }
  avgpool_ = at.add("avgpool", [] { return nn::AdaptiveAvgPool2d(1); });
  head = at.add("fc", [&] { return nn::Linear(channels, options.num_classes); });
  lora_targets = {"conv2"};  // it is 3x3 in both kinds of block
  takes_any_size = true;
  at.attach(*this);
}

Tensor ResNet::features(const Tensor& images) {
  if (images.dim() != 4) throw Error("ResNet: expected images [N, C, H, W], got " + to_string(images.sizes()));
  const WinogradGuard winograd(winograd_);
  Tensor x = run_block(images, [this](const Tensor& input) { return maxpool_(stem_(*conv1_, &*bn1_, input, true)); });
  for (const nn::Slot<nn::Layer>& stage : stages_) x = stage(x);
  return avgpool_(x).flatten(1);
}

}  // namespace wick::models
