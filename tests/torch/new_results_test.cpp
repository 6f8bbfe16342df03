// Where LibTorch's result is a tensor of its own, wick's is too, even if the arguments leave nothing to do.
#include <torch/torch.h>

#include "tests/support/check.h"
#include "wick/system.h"

namespace {

namespace F = torch::nn::functional;
using torch::Tensor;

TEST_CASE("changing the result of pixel_shuffle leaves its input alone") {
  const Tensor x = torch::zeros({1, 4, 1, 1});
  F::pixel_shuffle(x, 2).add_(1);
  F::pixel_shuffle(x, 1).add_(1);
  wick::test::check_close(x, torch::zeros({1, 4, 1, 1}));
}

std::vector<Tensor> results_that_do_nothing(const Tensor& x) {
  const Tensor matrix = x[0][0];
  const Tensor none = torch::zeros(0, torch::kLong);
  return {F::pixel_shuffle(x, 1),
          torch::pad(x, {}),
          torch::pad(x, {0, 0}),
          torch::pad(x, {0, -1}),
          torch::pad(x, {0, 0, 0, 0}, "reflect"),
          torch::pad(x, {0, 0, 0, 0}, "circular"),
          F::interpolate(x, F::InterpolateFuncOptions().size(std::vector<int64_t>{2, 2})),
          torch::max_pool2d(x, 1),
          torch::avg_pool2d(x, 1),
          torch::adaptive_avg_pool2d(x, 2),
          F::adaptive_max_pool2d(x, F::AdaptiveMaxPool2dFuncOptions(2)),
          F::adaptive_max_pool1d(matrix, F::AdaptiveMaxPool1dFuncOptions(2)),
          F::unfold(x, F::UnfoldFuncOptions(1)),
          F::fold(x.flatten(2), F::FoldFuncOptions(2, 1)),
          x.repeat({1, 1, 1, 1}),
          x.repeat_interleave(1),
          x.roll(0),
          x.roll(0, 2),
          x.flip({}),
          x.flip(0),
          torch::cat({x}),
          torch::stack({x}),
          torch::hstack({x}),
          torch::vstack({x}),
          x.sum(0),
          x.mean(0),
          x.prod(0),
          x.amax(0),
          x.cumsum(0),
          x.logsumexp(0),
          std::get<0>(x.max(0)),
          std::get<0>(x.sort(0)),
          x.pow(1),
          x.tril(9),
          x.index({torch::tensor({0})}),
          x.index({torch::tensor(true)}),
          x.masked_select(x == x),
          x.index_add(0, none, x.index_select(0, none)),
          matrix.narrow(0, 0, 1).diag(),
          torch::einsum("ij,->ij", {matrix, torch::ones({})}),
          torch::nn::utils::parameters_to_vector({x})};
}

TEST_CASE("an op with nothing to do still gives a tensor of its own") {
  const Tensor x = torch::rand({1, 1, 2, 2});
  std::vector<Tensor> results;
  {
    const torch::NoGradGuard no_grad;
    results = results_that_do_nothing(x);
  }
  const Tensor weight = torch::ones({}, torch::requires_grad());
  for (size_t i = 0; i < results.size(); ++i) {
    INFO("result ", i);
    CHECK_FALSE(results[i].is_alias_of(x));
    CHECK_NOTHROW(results[i].mul_(weight));  // which a view that was made with gradients off refuses
  }
}

TEST_CASE("einsum takes its operands in an order that needs no large temporary") {
  const Tensor x = torch::ones(1000);
  const int64_t before = wick::memory_stats().allocated;
  wick::reset_peak_memory_stats();
  wick::test::check_close(torch::einsum("i,j,j->i", {x, x, x}), x * 1000);
  CHECK(wick::memory_stats().peak_allocated - before < 1000 * 1000 * 4 / 2);
}

TEST_CASE("threshold keeps its input's order of dimensions") {
  const Tensor x = torch::rand({3, 4}).t();
  CHECK(F::threshold(x, F::ThresholdFuncOptions(0.5, 0)).strides() == x.strides());
}

}  // namespace
