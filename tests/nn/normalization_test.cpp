// The normalization layers, and what the op table does not see of their ops: state, fusion, hard numbers and errors.
#include <cmath>

#include "tests/support/check.h"
#include "wick/wick.h"

namespace wick::test {
namespace {

constexpr MemoryFormat kFormats[] = {MemoryFormat::Contiguous, MemoryFormat::ChannelsLast};

std::string names_of(const nn::Module& module) {
  std::string names;
  for (const auto& entry : module.state_dict()) names += entry.first + " ";
  return names;
}

TEST_CASE("the normalization layers have PyTorch's state") {
  const nn::BatchNorm2d norm(3);
  CHECK(names_of(norm) == "bias num_batches_tracked running_mean running_var weight ");
  CHECK(norm.parameters().size() == 2);
  CHECK(norm.num_batches_tracked.dtype() == kInt64);
  CHECK(norm.num_batches_tracked.dim() == 0);
  CHECK(names_of(nn::BatchNorm1d(3, {.affine = false})) == "num_batches_tracked running_mean running_var ");
  CHECK(names_of(nn::BatchNorm1d(3, {.track_running_stats = false})) == "bias weight ");
  CHECK(names_of(nn::GroupNorm(2, 4)) == "bias weight ");
  CHECK(names_of(nn::GroupNorm(2, 4, {.affine = false})) == "");
  CHECK(names_of(nn::RMSNorm(4)) == "weight ");
  CHECK(names_of(nn::RMSNorm(4, {.elementwise_affine = false})) == "");
}

TEST_CASE("BatchNorm tracks the unbiased variance in training, and only reads it in evaluation") {
  nn::BatchNorm1d norm(2, {.eps = 0});
  const Tensor x = tensor({{1.0, 10.0}, {3.0, 30.0}});
  check_close(norm(x), tensor({{-1.0, -1.0}, {1.0, 1.0}}));
  const Tensor mean = tensor({0.2, 2.0});
  const Tensor variance = tensor({1.1, 20.9});
  check_close(norm.running_mean, mean);
  check_close(norm.running_var, variance);

  norm.eval();
  const Tensor uses_statistics = (norm.weight * norm.running_mean).sum();
  check_close(norm(x), (x - mean) / sqrt(variance));
  CHECK_NOTHROW(uses_statistics.backward());
  check_close(norm.running_mean, mean);
  CHECK(norm.num_batches_tracked.item<int64_t>() == 1);

  nn::BatchNorm1d loaded(2, {.eps = 0});
  loaded.load_state_dict(norm.state_dict());
  loaded.eval();
  check_close(loaded(x), norm(x), 0, 0);
  CHECK(loaded.num_batches_tracked.item<int64_t>() == 1);
}

TEST_CASE("without momentum all batches count the same") {
  nn::BatchNorm1d norm(1, {.momentum = std::nullopt});
  for (const double half : {1.0, 2.0, 6.0}) norm(tensor({0.0, 2 * half}).unsqueeze(1));
  check_close(norm.running_mean, full(1, 3.0));
  check_close(norm.running_var, full(1, (2 + 8 + 72) / 3.0));
  CHECK(norm.num_batches_tracked.item<int64_t>() == 3);
}

TEST_CASE("without running statistics, evaluation uses the batch's") {
  nn::BatchNorm1d norm(1, {.eps = 0, .track_running_stats = false});
  norm.eval();
  check_close(norm(tensor({5.0, 9.0}).unsqueeze(1)).flatten(), tensor({-1.0, 1.0}));
}

TEST_CASE("batch_norm moves strided running statistics, and an empty batch moves none") {
  const Tensor both = ones({2, 2});
  const auto step = [&](const Tensor& x) { batch_norm(x, {}, {}, both.select(1, 0), both.select(1, 1), true, 1); };
  step(tensor({{1.0, 10.0}, {5.0, 30.0}}));
  step(zeros({0, 2}));
  check_close(both, tensor({{3.0, 8.0}, {20.0, 200.0}}));
}

TEST_CASE("average_first gives the first batches equal weight, and then follows the momentum") {
  nn::BatchNorm1d norm(1, {.momentum = 0.4, .average_first = true});
  for (const auto& [value, mean] : {std::pair{10.0, 10.0}, {20.0, 15.0}, {40.0, 25.0}, {0.0, 15.0}}) {
    norm(full({2, 1}, value));
    check_close(norm.running_mean, full({1}, mean));
  }
}

TEST_CASE("batch statistics survive a large mean and an outlier in the first place") {
  manual_seed(1);
  const Tensor outlier = randn({8, 3, 50, 50});
  outlier.flatten()[0] = 1000;
  for (const Tensor& x : {randn({8, 3, 50, 50}) + 1e5, outlier, full({8, 3, 50, 50}, 12345.678)}) {
    for (const MemoryFormat format : kFormats) {
      nn::BatchNorm2d norm(3, {.momentum = 1});
      norm(x.contiguous(format));
      check_close(norm.running_mean, x.to(kFloat64).mean({0, 2, 3}), 1e-7, 1e-4);
      check_close(norm.running_var, x.to(kFloat64).var({0, 2, 3}), 1e-4, 0);
    }
  }
}

TEST_CASE("under autocast BatchNorm keeps 16-bit values, and sums them in float32") {
  // 5,000 ones are more than float16 can count, and the square of 40,000 is more than it can hold.
  const Tensor values = tensor({40000.0, -40000.0}, kFloat16).repeat(2500).view({50, 1, 10, 10}).repeat({1, 3, 1, 1});
  for (const MemoryFormat format : kFormats) {
    nn::BatchNorm2d norm(3, {.momentum = 1});
    const Tensor y = autocast(kFloat16, [&] { return norm(values.contiguous(format)); });
    CHECK(y.dtype() == kFloat16);
    check_close(y, sign(values));
    check_close(norm.running_var, full(3, 1.6e9 * 5000 / 4999));
    y.backward(ones_like(y));
    CHECK(norm.bias.grad().dtype() == kFloat32);
    check_close(norm.bias.grad(), full(3, 5000.0));
  }
}

TEST_CASE("BatchNorm's epilogue gives the values, gradients and format of the separate ops") {
  manual_seed(2);
  for (const MemoryFormat format : kFormats) {
    const Tensor x = randn({3, 10, 5, 4}).contiguous(format).requires_grad_();
    const Tensor residual = randn(x.sizes()).requires_grad_();
    const Tensor dy = randn(x.sizes());
    nn::BatchNorm2d norm(10);
    norm.weight.detach().normal_();
    norm.bias.detach().normal_();
    for (const Epilogue& epilogue : std::vector<Epilogue>{{Activation::kRelu, 0, residual},
                                                          {Activation::kNone, 0, residual[0]},
                                                          {Activation::kSilu, 0, residual},
                                                          {Activation::kRelu, 0.5, residual}}) {
      const auto results = [&](bool fused) {
        manual_seed(3);
        const Tensor y = fused ? norm.forward_with(x, epilogue) : apply_epilogue(norm(x), epilogue);
        std::vector<Tensor> all = autograd::grad({y}, {x, norm.weight, norm.bias, residual}, {dy}, true);
        all.push_back(y);
        return all;
      };
      const std::vector<Tensor> fused = results(true);
      const std::vector<Tensor> separate = results(false);
      for (size_t i = 0; i < fused.size(); ++i) check_close(fused[i], separate[i]);
      CHECK(fused[0].is_contiguous(format));
    }
    CHECK(norm.forward_with(x, {Activation::kRelu, 0, residual}).is_contiguous(format));
    CHECK(norm.num_batches_tracked.item<int64_t>() == 9);
  }
}

TEST_CASE("fusing does not skip the forward() of a subclass of BatchNorm") {
  struct Negated : nn::BatchNorm1d {
    Negated() : BatchNorm1d(1, {.eps = 0}) {}
    Tensor forward(const Tensor& input) override { return -BatchNorm1d::forward(input); }
  } norm;
  check_close(norm.forward_with(tensor({5.0, 9.0}).unsqueeze(1), {Activation::kRelu}).flatten(), tensor({1.0, 0.0}));
}

TEST_CASE("a NaN passes through the fused ReLU, and stays in its channel") {
  const Tensor y =
      nn::BatchNorm1d(2, {.eps = 0}).forward_with(tensor({{NAN, 1.0F}, {1.0F, 3.0F}}), {Activation::kRelu});
  check_close(y, tensor({{NAN, 0.0F}, {NAN, 1.0F}}));
}

TEST_CASE("Linear, RMSNorm and softmax give every parameter its gradient, for strided input too") {
  manual_seed(4);
  nn::Linear projection(5, 12);
  nn::RMSNorm norm(12, {.eps = 1e-3});
  const Tensor x = randn({5, 3}).t();
  const auto gradients = [&](const Tensor& normalized) {
    return autograd::grad({softmax(normalized, 1).select(1, 0).sum()},
                          {projection.weight, projection.bias, norm.weight});
  };
  const Tensor h = projection(x);
  const std::vector<Tensor> expected = gradients(h * rsqrt(square(h).mean(1, true) + 1e-3) * norm.weight);
  for (const bool strided : {false, true}) {
    const Tensor input = projection(strided ? x : x.contiguous());
    const std::vector<Tensor> actual = gradients(norm(strided ? input.t().contiguous().t() : input));
    for (size_t i = 0; i < expected.size(); ++i) check_close(actual[i], expected[i]);
  }
}

TEST_CASE("rms_norm's default eps is that of the dtype that it computes in") {
  for (const DType dtype : {kBFloat16, kFloat32, kFloat64}) {
    const double root = dtype == kFloat64 ? 0x1p-26 : 0x1p-12;
    const double expected = dtype == kFloat64 ? std::sqrt(1 / 2.0) : std::sqrt(1 / 3.0);
    check_close(rms_norm(full(4, root, dtype), 4), full(4, expected, dtype));
  }
}

TEST_CASE("GroupNorm keeps the memory format") {
  nn::GroupNorm norm(2, 4, {.eps = 0});
  const Tensor x = tensor({1.0, 3.0, 10.0, 20.0}).view({1, 4, 1, 1}).repeat({2, 1, 2, 3});
  for (const MemoryFormat format : kFormats) {
    const Tensor y = norm(x.contiguous(format));
    CHECK(y.is_contiguous(format));
    check_close(y, tensor({-1.0, 1.0, -1.0, 1.0}).view({1, 4, 1, 1}).expand(x.sizes()));
  }
}

TEST_CASE("the normalizations name what is wrong, and then change nothing") {
  nn::BatchNorm2d norm(3);
  check_throws([&] { norm(ones({1, 3, 1, 1})); }, "more than one value per channel, got [1, 3, 1, 1]");
  check_throws([&] { norm(ones({2, 3, 4})); }, "BatchNorm2d: expected an input [N, C, H, W], got [2, 3, 4]");
  check_throws([&] { norm(ones({2, 4, 2, 2})); }, "weight of shape [4] for the input [2, 4, 2, 2], got [3]");
  check_throws([&] { norm(ones({2, 3, 2, 2}, kFloat64)); }, "the dtypes differ");
  check_throws([&] { norm({}); }, "undefined");
  CHECK(norm.num_batches_tracked.item<int64_t>() == 0);
  check_close(norm.running_mean, zeros(3));

  const Tensor x = ones({2, 3});
  check_throws([&] { nn::BatchNorm1d(3)(ones({2, 3, 4, 5})); }, "[N, C] or [N, C, L]");
  check_throws([&] { batch_norm(x[0], {}, {}, {}, {}, true); }, "[N, C, ...]");
  check_throws([&] { batch_norm(x, {}, {}, {}, {}, false); }, "evaluation needs");
  check_throws([&] { batch_norm(x, {}, {}, zeros(3), {}, true); }, "both");
  check_throws([&] { batch_norm(x, {}, {}, zeros(3), ones(2), true); }, "running variance of shape [3]");
  check_throws([&] { batch_norm(x, {}, {}, zeros(3).requires_grad_(), ones(3), false); }, "requires a gradient");
  check_throws([&] { batch_norm(x, {}, {}, {}, {}, true, 0.1, -1); }, "eps");
  check_throws([&] { nn::GroupNorm(2, 3); }, "3 channels do not make 2 equal groups");
  check_throws([&] { group_norm(x, 0); }, "equal groups");
  check_throws([&] { rms_norm(x, 2); }, "does not end in the normalized shape [2]");
}

}  // namespace
}  // namespace wick::test
