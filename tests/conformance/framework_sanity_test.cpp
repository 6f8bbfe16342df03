// What a PyTorch user tries first on a new install: tensors, sparse gradients, convolutions, ResNet and random state.
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "tests/support/check.h"
#include "wick/dist.h"
#include "wick/models/resnet.h"
#include "wick/wick.h"

namespace wick::test {
namespace {

TEST_SUITE_BEGIN("framework sanity");

TEST_CASE("the version is three numbers") {
  const std::string text = version();
  CHECK(text.find_first_not_of("0123456789.") == std::string::npos);
  CHECK(std::count(text.begin(), text.end(), '.') == 2);
  CHECK(text.size() >= 5);
}

TEST_CASE("a nested list makes a tensor") {
  const Tensor x = tensor({{1, -1}, {1, -1}});
  CHECK(x.sizes() == Shape{2, 2});
  CHECK(x.dtype() == kInt64);
  CHECK(x.to_vector<int64_t>() == std::vector<int64_t>{1, -1, 1, -1});
}

TEST_CASE("rand gives different values from 0 up to 1") {
  const Tensor x = rand({5, 3});
  CHECK(x.sizes() == Shape{5, 3});
  std::vector<float> values = x.to_vector<float>();
  std::sort(values.begin(), values.end());
  CHECK(values.front() >= 0);
  CHECK(values.back() < 1);
  CHECK(std::adjacent_find(values.begin(), values.end()) == values.end());
}

TEST_CASE("gradients flow through a sparse tensor") {
  const Tensor dense = randn({2, 3});
  const Tensor sparse = dense.to_sparse().requires_grad_(true);
  CHECK(sparse.is_sparse());
  CHECK(sparse.nnz() == 6);
  sum(square(sparse.to_dense())).backward();
  CHECK(sparse.grad().is_sparse());
  check_close(sparse.grad().to_dense(), 2 * dense);
}

TEST_CASE("Conv2d sums each window") {
  nn::Conv2d conv(1, 20, 5);
  CHECK(conv.weight.sizes() == Shape{20, 1, 5, 5});
  const Tensor x = randn({1, 1, 28, 28});
  const Tensor y = conv(x);
  REQUIRE(y.sizes() == Shape{1, 20, 24, 24});
  const Tensor window = x.narrow(2, 3, 5).narrow(3, 7, 5);
  check_close(y[0].select(1, 3).select(1, 7), sum(window * conv.weight, {1, 2, 3}) + conv.bias, 1e-5, 1e-5);
}

TEST_CASE("conv1d of 20x16x50 with 33x16x3 gives 20x33x48") {
  const Tensor x = randn({20, 16, 50});
  const Tensor weight = randn({33, 16, 3});
  const Tensor y = conv1d(x, weight);
  REQUIRE(y.sizes() == Shape{20, 33, 48});
  Tensor expected = zeros_like(y);
  for (int64_t tap = 0; tap < 3; ++tap) expected += matmul(weight.select(2, tap), x.narrow(2, tap, 48));
  check_close(y, expected, 1e-5, 1e-5);
}

TEST_CASE("the gain of leaky ReLU follows its slope") {
  CHECK(nn::init::calculate_gain("leaky_relu", 0.2) == doctest::Approx(std::sqrt(2 / 1.04)));
}

TEST_CASE("SGD takes a step over ResNet-18's parameters") {
  models::ResNet model = models::resnet18();
  const std::vector<Tensor> parameters = model.parameters();
  int64_t count = 0;
  std::vector<Tensor> before;
  for (const Tensor& parameter : parameters) {
    count += parameter.numel();
    before.push_back(parameter.detach().clone());
  }
  CHECK(count == 11'689'512);

  optim::SGD optimizer(parameters, {.lr = 0.01, .momentum = 0.9});
  cross_entropy(model(randn({2, 3, 32, 32})), tensor({3, 999})).backward();
  optimizer.step();
  const NoGradGuard no_grad;
  for (size_t i = 0; i < parameters.size(); ++i) {
    CHECK(amax(abs(parameters[i].grad())).item<float>() > 0);
    CHECK(amax(abs(before[i] - 0.01 * parameters[i].grad() - parameters[i])).item<float>() < 1e-6);
  }
}

TEST_CASE("restoring the generator's state repeats the draws") {
  const Generator::State state = default_generator().state();
  const Tensor first = randn(10);
  CHECK_FALSE(equal(randn(10), first));
  default_generator().set_state(state);
  CHECK(equal(randn(10), first));
}

TEST_CASE("each strategy for sharing tensors shows a child's write to its parent") {
  const std::vector<std::string> strategies = multiprocessing::get_all_sharing_strategies();
  CHECK(strategies == std::vector<std::string>{"file_descriptor", "file_system"});
  for (const std::string& strategy : strategies) {
    multiprocessing::set_sharing_strategy(strategy);
    CHECK(multiprocessing::get_sharing_strategy() == strategy);
    const Tensor x = multiprocessing::share_memory_(zeros(3));
    const pid_t child = fork();
    if (child == 0) _exit(x.fill_(7).defined() ? 0 : 1);
    waitpid(child, nullptr, 0);
    CHECK(x.to_vector<float>() == std::vector<float>{7, 7, 7});
  }
}

TEST_CASE("distributed training and Gloo are available") {
  if (!WICK_TEST_GLOO) return skip("this build has no Gloo");
  CHECK(dist::is_available());
  CHECK(dist::is_gloo_available());
  CHECK(dist::ProcessGroup().all_gather(ones(2)).sizes() == Shape{1, 2});
}

TEST_CASE("with a GPU, NCCL is available") {
  if (!cuda::is_available()) return skip("it needs a GPU");
  CHECK(dist::is_nccl_available());
}

TEST_CASE("with a GPU, cuDNN reports its version and a moved tensor is a leaf") {
  if (!cuda::is_available()) return skip("it needs a GPU");
  CHECK(cudnn::version() >= 90000);
  const Tensor x = rand(10).to(kCUDA).requires_grad_();
  CHECK(x.is_leaf());
  sum(square(x)).backward();
  CHECK(x.grad().is_cuda());
  check_close(x.grad(), 2 * x);
}

TEST_SUITE_END();

}  // namespace
}  // namespace wick::test
