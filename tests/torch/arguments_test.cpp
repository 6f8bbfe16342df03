// Calls that must not compile into another meaning, and settings that must not be taken for others.
#include <doctest/doctest.h>
#include <torch/torch.h>

#include <sstream>

#include "tests/support/check.h"

// Whether the call compiles with `value` as `a`. It has tensors `x` and an `optimizer` at hand.
#define TAKES(value, ...)                                                             \
  ([](auto a) {                                                                       \
    return requires(torch::Tensor x, torch::optim::SGD & optimizer) { __VA_ARGS__; }; \
  }(value))
// It compiles with the first value, and so is no nonsense, but not with the second.
#define CHECK_ONLY(right, wrong, ...) \
  CHECK(TAKES(right, __VA_ARGS__));   \
  CHECK_FALSE(TAKES(wrong, __VA_ARGS__))

namespace {

namespace nn = torch::nn;
using Plateau = torch::optim::ReduceLROnPlateauScheduler;

}  // namespace

TEST_CASE("designated options are not taken for a size") {
  CHECK(TAKES(2, nn::Conv2dOptions(3, 8, {a, a}).stride({a}).padding({a, 1})));
  const torch::Tensor image = torch::zeros({1, 1, 4, 5});
  CHECK(nn::AdaptiveAvgPool2dOptions(image.sizes().slice(2)).output_size()->back() == 5);
  CHECK_FALSE(TAKES(2, nn::Conv2dOptions(3, 8, {.padding = a})));
  CHECK_FALSE(TAKES(2, nn::MaxPool2dOptions({.stride = a})));
  CHECK_FALSE(TAKES(2, nn::FoldOptions({4, 4}, {.stride = a})));
  CHECK_FALSE(TAKES(2, nn::Conv2dOptions(3, 8, 5).padding({.height = a})));
}

TEST_CASE("a flag is not taken for a number, nor a number for a flag") {
  CHECK_ONLY(3, false, nn::Conv2dOptions(3, 8, a));
  CHECK_ONLY(1, true, nn::Conv2dOptions(3, 8, 3).padding(a));
  CHECK_ONLY(1, true, torch::IntArrayRef(a));
  CHECK_ONLY(0.1, true, nn::DropoutOptions(a));
  CHECK_ONLY(true, 0.1, nn::functional::relu(x, a));
  CHECK_ONLY(32, true, torch::data::DataLoaderOptions(a));
  CHECK_ONLY(1, false, torch::data::samplers::DistributedSequentialSampler(10, 2, a));
  CHECK_ONLY(false, 7, torch::data::samplers::DistributedRandomSampler(10, 2, 0, a));
  CHECK_ONLY(1e-3, true, Plateau(optimizer, Plateau::min, 0.5, 3, a));
  CHECK_ONLY(1, true, nn::utils::clip_grad_norm_(x, 1.0, a));
  CHECK_ONLY(3, true, torch::multinomial(x, a));
  CHECK_ONLY(true, 1, torch::sum(x, 0, a, torch::kFloat));
  CHECK_ONLY(0, false, torch::topk(x, 3, a, true, true));
  CHECK_ONLY(0.1, true, torch::isclose(x, x, a));
}

TEST_CASE("a loss's next argument is not taken for its reduction") {
  CHECK_ONLY(torch::Reduction::Sum, 0.5, torch::huber_loss(x, x, a));
  CHECK_ONLY(int64_t{2}, 0.5F, torch::smooth_l1_loss(x, x, a));
  CHECK_ONLY(torch::Reduction::Sum, true, torch::kl_div(x, x, a));
  CHECK_ONLY(2, false, torch::mse_loss(x, x, a));
  CHECK_ONLY(2, false, torch::l1_loss(x, x, a));
}

TEST_CASE("allowing TF32 for cuDNN does not allow it for products") {
  torch::Context& context = torch::globalContext();
  context.setAllowTF32CuBLAS(false);
  context.setAllowTF32CuDNN(true);
  CHECK_FALSE(wick::cuda::allow_tf32());
  context.setAllowTF32CuDNN(false);
  context.setAllowTF32CuBLAS(true);
  CHECK_FALSE(wick::cuda::allow_tf32());
  context.setAllowTF32CuDNN(true);
  CHECK(wick::cuda::allow_tf32());
  context.setAllowTF32CuBLAS(false);
}

TEST_CASE("a plateau's factor must lower the rate") {
  torch::optim::SGD sgd({torch::ones(1)}, 1);
  wick::test::check_throws([&] { Plateau(sgd, Plateau::min, 10); }, "factor must be below 1");
}

TEST_CASE("StepLR goes on from the rate of a loaded optimizer, as in LibTorch") {
  std::stringstream saved;
  torch::save(torch::optim::SGD({torch::ones(1)}, 2), saved);
  torch::optim::SGD sgd({torch::ones(1)}, 8);
  torch::load(sgd, saved);
  torch::optim::StepLR schedule(sgd, 1, 0.5);
  schedule.step();
  schedule.step();
  CHECK(sgd.param_groups()[0].options().get_lr() == 1);
}
