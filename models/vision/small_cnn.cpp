// Builds a SmallCnn: stages that each halve the image, until a linear layer can read what is left.
#include "wick/models/small_cnn.h"

#include <algorithm>

#include "wick/modes.h"
#include "wick/nn/convolution.h"
#include "wick/nn/folded_conv.h"
#include "wick/nn/layers.h"
#include "wick/nn/normalization.h"
#include "wick/nn/spatial.h"

namespace wick::models {
namespace {

constexpr int64_t kFirstWidth = 16;
constexpr int64_t kWidest = 128;
constexpr int64_t kFewestStages = 3;
constexpr int64_t kMostCells = 16;  // in the grid that the head reads
constexpr int64_t kLongestSide = 1 << 16;

// A 3x3 convolution, max pooling if asked, batch norm and ReLU. Pooling first leaves the other two a quarter to do.
class Unit : public nn::Layer {
 public:
  Unit(int64_t in_channels, int64_t out_channels, bool pools) {
    conv_ = add("conv", nn::Conv2d(in_channels, out_channels, 3, {.padding = 1, .bias = false}));
    if (pools) pool_ = add("pool", nn::MaxPool2d(2, {.ceil_mode = true}));
    norm_ = add("bn", nn::BatchNorm2d(out_channels, {.average_first = true}));
  }

  Tensor forward(const Tensor& input) override {
    return run_block(input, [this](const Tensor& start) {
      if (!pool_) return folded_(*conv_, &*norm_, start, true);
      // A norm with a negative scale would make the maximum a minimum, so it cannot be folded past the pooling.
      return norm_->forward_with(pool_(folded_(*conv_, nullptr, start, false)), {.activation = Activation::kRelu});
    });
  }

 private:
  nn::Slot<nn::Layer> conv_;
  nn::Slot<nn::Layer> pool_;
  nn::Slot<nn::Layer> norm_;
  nn::FoldedConv folded_;
};

std::unique_ptr<nn::Module> make(const Scope& at, const Config& config) {
  const ImageShape shape = ImageShape::of(config);
  return std::make_unique<SmallCnn>(at, SmallCnnOptions{shape.num_classes, shape.channels, shape.height, shape.width});
}

}  // namespace

constinit const Architecture kSmallCnn = {"small_cnn", "SmallCnn", SmallCnn::kTask, make};

SmallCnn::SmallCnn(const Scope& at, const SmallCnnOptions& options)
    : image_shape_{options.in_channels, options.height, options.width}, winograd_(options.winograd) {
  int64_t channels = options.in_channels;
  int64_t height = options.height;
  int64_t width = options.width;
  if (std::min(height, width) < 1 || std::max(height, width) > kLongestSide) {
    throw Error("SmallCnn: the height and width must be from 1 to " + std::to_string(kLongestSide) + ", not " +
                std::to_string(height) + " and " + std::to_string(width));
  }
  features_ = at.add("features", [&] {
    nn::Sequential units;
    for (int64_t stage = 0; stage < kFewestStages || height * width > kMostCells; ++stage) {
      const int64_t out_channels = std::min(kFirstWidth << stage, kWidest);
      const bool pools = height * width > kMostCells;
      // The first stage has the most pixels, and so only one convolution.
      if (stage > 0) units.push_back(Unit(channels, out_channels, false));
      units.push_back(Unit(stage > 0 ? out_channels : channels, out_channels, pools));
      channels = out_channels;
      if (!pools) continue;
      height = (height + 1) / 2;
      width = (width + 1) / 2;
    }
    return units;
  });
  head = at.add("fc", [&] { return nn::Linear(channels * height * width, options.num_classes); });
  lora_targets = {"conv"};
  at.attach(*this);
}

Tensor SmallCnn::features(const Tensor& images) {
  if (images.dim() != 4 || Shape{images.size(1), images.size(2), images.size(3)} != image_shape_) {
    throw Error("SmallCnn: expected a batch of images " + to_string(image_shape_) + ", got " +
                to_string(images.sizes()));
  }
  const WinogradGuard winograd(winograd_);
  return features_(images.contiguous(MemoryFormat::ChannelsLast)).flatten(1);
}

}  // namespace wick::models
