// What a program that is written for LibTorch finds when it links wick::torch, and what its neighbours find.
#include <torch/torch.h>

#include <cmath>
#include <optional>
#include <string>
#include <type_traits>

#include "tests/support/check.h"
#include "wick/wick.h"

namespace wick::test {

// In neighbours/neighbour.cpp.
const char* torch_of_plain();
const char* torch_of_other();

namespace {

TEST_SUITE_BEGIN("standing in for torch");

TEST_CASE("only the target that asks for wick::torch finds its header") {
  CHECK(std::string(torch_of_plain()) == "none");
  CHECK(std::string(torch_of_other()) == "the other library's");
  CHECK(WICK_TORCH == 1);
}

TEST_CASE("torch's tensor and functions are wick's own") {
  static_assert(std::is_same_v<torch::Tensor, Tensor>);
  static_assert(std::is_same_v<at::Tensor, Tensor>);
  CHECK((&torch::sin == &wick::sin));
  CHECK((&torch::cos == &wick::cos));
  CHECK((&torch::relu == &wick::relu));
  check_close(torch::sin(torch::tensor({0.0, 1.0, 2.0})), tensor({0.0, std::sin(1.0), std::sin(2.0)}, kFloat64), 0,
              1e-6);
}

TEST_CASE("torch's Conv2d, Linear and Unfold work") {
  const torch::NoGradGuard no_grad;
  const Tensor image = torch::arange(9, torch::kFloat).view({1, 1, 3, 3});

  torch::nn::Conv2d conv(torch::nn::Conv2dOptions(1, 1, 2));
  conv->weight.copy_(torch::tensor({{1, 0}, {0, 2}}));
  conv->bias.fill_(0.5);
  check_close(conv(image), tensor({8.5, 11.5, 17.5, 20.5}).view({1, 1, 2, 2}));

  torch::nn::Linear linear(3, 1);
  linear->weight.copy_(torch::tensor({1, -1, 2}));
  linear->bias.fill_(1);
  check_close(linear(image[0][0]), tensor({{4}, {10}, {16}}));

  torch::nn::Unfold unfold(torch::nn::UnfoldOptions({2, 3}));
  check_close(unfold(image)[0], tensor({{0, 3}, {1, 4}, {2, 5}, {3, 6}, {4, 7}, {5, 8}}));
}

TEST_CASE("torch's functional sigmoid, linear and softmax work") {
  namespace F = torch::nn::functional;
  const Tensor x = torch::tensor({{0.0, std::log(3.0)}});
  check_close(F::sigmoid(x), tensor({{0.5, 0.75}}));
  check_close(F::softmax(x, F::SoftmaxFuncOptions(1)), tensor({{0.25, 0.75}}));
  check_close(F::linear(x, torch::tensor({{5.0, 2.0}}), torch::tensor({1.0})), tensor({{1 + std::log(9.0)}}));
}

TEST_CASE("where wick's native form differs, torch's name keeps torch's behaviour") {
  const std::vector<double> values{0.5};
  CHECK(wick::tensor(values).dtype() == kFloat64);
  CHECK(torch::tensor(values).dtype() == kFloat32);

  // One query and two keys: aligned at the top left, it sees only the first.
  const Tensor value = tensor({1.0, 3.0}).view({1, 1, 2, 1});
  const Tensor query = zeros({1, 1, 1, 1});
  CHECK(torch::scaled_dot_product_attention(query, value, value, std::nullopt, 0, true).item<float>() == 1);
  CHECK(attention(query, value, value, {.causal = Causal::kBottomRight}).item<float>() == 2);
}

TEST_CASE("a header that torch lacks is not found") {
#if __has_include(<torch/no_such_header.h>) || __has_include(<torch/wick.h>)
  FAIL("it is found");
#endif
#if !__has_include(<torch/script.h>)
  FAIL("torch/script.h must be there, to say that it is left out");
#endif
}

TEST_CASE("torch's Generator and manual_seed are real") {
  torch::manual_seed(5);
  const Tensor first = torch::rand({8});
  CHECK_FALSE(equal(torch::rand({8}), first));
  CHECK(at::detail::getDefaultCPUGenerator().current_seed() == 5);

  const Generator::State before = default_generator().state();
  torch::Generator generator = at::make_generator<at::CPUGeneratorImpl>(5);
  CHECK(equal(torch::rand({8}, generator), first));
  CHECK_FALSE(equal(torch::rand({8}, generator), first));
  generator.set_current_seed(6);
  CHECK_FALSE(equal(torch::rand({8}, generator), first));
  CHECK(default_generator().state() == before);

  torch::manual_seed(5);
  CHECK(equal(torch::rand({8}), first));
}

TEST_CASE("torch's version macros agree") {
  CHECK(TORCH_VERSION == c10::str(TORCH_VERSION_MAJOR, ".", TORCH_VERSION_MINOR, ".", TORCH_VERSION_PATCH));
  CHECK(TORCH_VERSION_MAJOR >= 2);
}

TEST_CASE("torch's Device prints, may be optional, and knows of back ends that wick lacks") {
  CHECK(c10::str(torch::Device("cpu")) == "cpu");
  std::optional<torch::Device> device;
  CHECK(device.value_or(torch::kCUDA).is_cuda());
  device = torch::Device("cpu");
  CHECK((device == torch::Device(torch::kCPU)));

  CHECK_FALSE(torch::xpu::is_available());
  CHECK_FALSE(torch::mps::is_available());
  check_throws([] { torch::zeros({1}, torch::kXPU); }, "xpu: wick has no back end");
  check_throws([] { torch::zeros({1}).to(torch::kMPS); }, "mps: wick has no back end");
}

TEST_SUITE_END();

}  // namespace
}  // namespace wick::test
