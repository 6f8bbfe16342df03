// Builds a SmallCnn: stages that each halve the image, until a linear layer can read what is left.
#include "wick/models/small_cnn.h"

#include <algorithm>

#include "kernels/buffer.h"
#include "runtime/autograd/recomputation.h"
#include "runtime/fail.h"
#include "wick/autograd.h"
#include "wick/modes.h"
#include "wick/nn/convolution.h"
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
    if (checkpoints_blocks()) return autograd::checkpoint([this](const Tensor& x) { return forward(x); }, input);
    const Tensor x = pool_ ? pool_(conv_(input)) : conv_(input);
    return norm_->forward_with(x, {.activation = Activation::kRelu});
  }

 private:
  nn::Slot<nn::Layer> conv_;
  nn::Slot<nn::Layer> pool_;
  nn::Slot<nn::Layer> norm_;
};

}  // namespace

SmallCnn::SmallCnn(const SmallCnnOptions& options)
    : image_shape_{options.in_channels, options.height, options.width}, winograd_(options.winograd) {
  int64_t channels = options.in_channels;
  int64_t height = options.height;
  int64_t width = options.width;
  if (std::min(height, width) < 1 || std::max(height, width) > kLongestSide) {
    fail("SmallCnn", "the height and width must be from 1 to ", kLongestSide, ", not ", height, " and ", width);
  }
  nn::Sequential units;
  for (int64_t stage = 0; stage < kFewestStages || height * width > kMostCells; ++stage) {
    const int64_t out_channels = std::min(kFirstWidth << stage, kWidest);
    const bool pools = height * width > kMostCells;
    // The first stage has the most pixels, and so only one convolution.
    if (stage > 0) units.push_back(Unit(channels, out_channels, false));
    units.push_back(Unit(stage > 0 ? out_channels : channels, out_channels, pools));
    channels = out_channels;
    if (!pools) continue;
    height = kernels::ceil_div(height, 2);
    width = kernels::ceil_div(width, 2);
  }
  features_ = add("features", std::move(units));
  fc_ = add("fc", nn::Linear(channels * height * width, options.num_classes));
}

Tensor SmallCnn::forward(const Tensor& images) {
  if (images.dim() != 4 || Shape{images.size(1), images.size(2), images.size(3)} != image_shape_) {
    fail("SmallCnn", "expected a batch of images ", image_shape_, ", got ", images.sizes());
  }
  const WinogradGuard winograd(winograd_);
  return fc_(features_(images.contiguous(MemoryFormat::ChannelsLast)).flatten(1));
}

}  // namespace wick::models
