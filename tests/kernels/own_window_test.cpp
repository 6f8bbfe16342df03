// Convolutions and attention give each result from its own window, at sizes where a shortcut would pay.
#include <cmath>

#include "tests/support/check.h"
#include "wick/attention.h"
#include "wick/autograd.h"
#include "wick/ops.h"
#include "wick/random.h"
#include "wick/system.h"

namespace wick::test {
namespace {

// The results of conv2d and of its two gradients. `upstream` has the shape of the image.
std::vector<Tensor> three_passes(const Tensor& image, const Tensor& weight, const Tensor& upstream) {
  const std::vector<Tensor> inputs = {image.detach().requires_grad_(), weight.detach().requires_grad_()};
  const Tensor y = conv2d(inputs[0], inputs[1], {}, 1, 1);
  const std::vector<Tensor> gradients = autograd::grad({y}, inputs, {upstream});
  return {y.detach(), gradients[0], gradients[1]};
}

// 64 channels of 28 x 28 pixels, of which the left half is zero.
Tensor half_blank_image() { return rand({1, 64, 28, 28}) * (arange(28) >= 14); }

TEST_CASE("a plain conv2d of operands that are not negative gives no negative result") {
  manual_seed(1);
  const Tensor weight = rand({64, 64, 3, 3}) * (rand({64, 64, 3, 3}) < 0.5);
  const Tensor image = half_blank_image();
  for (const Tensor& result : three_passes(image, weight, image.flip(3))) CHECK(sum(result < 0).item<int64_t>() == 0);
}

TEST_CASE("a plain conv2d of a mask counts exactly") {
  manual_seed(2);
  const Tensor mask = (rand({1, 64, 28, 28}) < 0.002).to(kFloat32);
  const Tensor counts = avg_pool2d(sum(mask, 1, true), 3, 1, 1, false, true, 1).expand(mask.sizes());
  const std::vector<Tensor> results = three_passes(mask, ones({64, 64, 3, 3}), mask);
  check_close(results[0], counts, 0, 0);
  check_close(results[1], counts, 0, 0);
  check_close(results[2], round(results[2]), 0, 0);
}

TEST_CASE("a huge pixel changes only the windows of a plain conv2d that hold it") {
  manual_seed(3);
  const Tensor image = randn({1, 64, 28, 28});
  const Tensor weight = randn({64, 64, 3, 3});
  const Tensor is_it = zeros({1, 28, 28});
  is_it[0][13][13].fill_(1);
  const Tensor near = max_pool2d(is_it, 3, 1, 1) > 0;
  const Tensor planted = where(is_it > 0, -1e9, image);
  const std::vector<Tensor> before = three_passes(image, weight, image);
  const std::vector<Tensor> after = three_passes(planted, weight, planted);
  for (size_t i = 0; i < 2; ++i) check_close(where(near, 0, after[i]), where(near, 0, before[i]), 0, 0);
}

// The output and the three gradients. The operands are the query, the key, the value and the upstream gradient.
std::vector<Tensor> attended(const std::vector<Tensor>& operands, const AttentionOptions& options) {
  std::vector<Tensor> inputs(3);
  for (size_t i = 0; i < 3; ++i) inputs[i] = operands[i].detach().requires_grad_();
  const Tensor out = attention(inputs[0], inputs[1], inputs[2], options);
  std::vector<Tensor> results = autograd::grad({out}, inputs, {operands[3]});
  results.insert(results.begin(), out.detach());
  return results;
}

// Fills the tokens that `hidden` marks in two of the operands, and compares all other tokens of two of the results.
void check_hidden(const AttentionOptions& options, int64_t queries, const Tensor& hidden,
                  std::initializer_list<size_t> filled, std::initializer_list<size_t> compared) {
  const std::vector<Tensor> operands = {randn({2, queries, 16}), randn({1, 70, 16}), randn({1, 70, 16}),
                                        randn({2, queries, 16})};
  for (const std::string& variant : kernel_variants()) {
    set_kernel_variant(variant);
    const std::vector<Tensor> before = attended(operands, options);
    for (const double odd : {3e38, HUGE_VAL, std::nan("")}) {
      for (const size_t operand : filled) {
        INFO(variant, ": ", odd, " in operand ", operand);
        std::vector<Tensor> planted = operands;
        planted[operand] = masked_fill(operands[operand], hidden.unsqueeze(1), odd);
        const std::vector<Tensor> after = attended(planted, options);
        for (const size_t i : compared) {
          const Tensor skipped = options.mask.defined() ? tensor(false) : hidden.unsqueeze(1);
          check_close(masked_fill(after[i], skipped, 0), masked_fill(before[i], skipped, 0), 0, 0);
        }
      }
    }
  }
  set_kernel_variant("");
}

TEST_CASE("whatever a hidden key holds, it changes no output of attention and no gradient") {
  manual_seed(4);
  const Tensor token = arange(70);
  for (const int64_t queries : {1, 5}) check_hidden({.mask = token < 59}, queries, token >= 59, {1, 2}, {0, 1, 2, 3});
  check_hidden({.causal = Causal::kTopLeft}, 70, token >= 59, {1, 2}, {0, 1});
  // Nor does a query change the gradients of the keys that it does not see.
  check_hidden({.causal = Causal::kTopLeft}, 70, token < 11, {0, 3}, {2, 3});
}

TEST_CASE("attention in a window is attention under that mask, whatever the keys behind it hold") {
  manual_seed(5);
  const AttentionOptions options{.causal = Causal::kBottomRight, .window = 9};
  const Tensor token = arange(150);
  const Tensor distance = token.unsqueeze(1) - token;
  const std::vector<Tensor> operands = randn({4, 2, 150, 16}).unbind();
  const std::vector<Tensor> expected = attended(operands, {.mask = logical_and(distance >= 0, distance < 9)});
  for (const size_t operand : {1, 2}) {
    // Key 70 is seen by the queries from 70 to 78, which see the keys from 62 to 78.
    std::vector<Tensor> planted = operands;
    planted[operand] = masked_fill(operands[operand], (token == 70).unsqueeze(1), std::nan(""));
    const std::vector<Tensor> results = attended(planted, options);
    for (size_t i = 0; i < results.size(); ++i) {
      const Tensor spoilt = logical_and(token >= (i < 2 ? 70 : 62), token <= 78).unsqueeze(1);
      check_close(masked_fill(results[i], spoilt, 0), masked_fill(expected[i], spoilt, 0), 1e-5, 1e-5);
    }
  }
  check_throws([&] { attended(operands, {.window = 9}); }, "a window needs causal attention");
  check_throws([&] { attended(operands, {.causal = Causal::kTopLeft, .window = -1}); }, "cannot be negative");
}

}  // namespace
}  // namespace wick::test
