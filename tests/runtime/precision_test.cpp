// Autocast, and the inputs on which low precision or masking commonly gives NaN or a wrong result.
#include <cmath>
#include <thread>

#include "tests/support/check.h"
#include "wick/attention.h"
#include "wick/modes.h"
#include "wick/ops.h"
#include "wick/system.h"

namespace wick {
namespace {

using test::check_close;

TEST_CASE("autocast scopes nest, belong to one thread, and leave float64 alone") {
  const Tensor x = ones({2, 2});
  const AutocastGuard outer(kFloat16);
  CHECK(autocast(kBFloat16, [&] { return matmul(x, x); }).dtype() == kBFloat16);
  CHECK(autocast(kFloat32, [&] { return matmul(x, x); }).dtype() == kFloat32);
  CHECK(matmul(x, x).dtype() == kFloat16);
  CHECK(matmul(x.to(kFloat64), x.to(kFloat64)).dtype() == kFloat64);
  std::thread([&] { CHECK(matmul(x, x).dtype() == kFloat32); }).join();
}

TEST_CASE("under autocast a weight gets its gradient after a no-grad use, and its updates are seen") {
  const Tensor weight = ones({1, 4}).requires_grad_();
  const Tensor x = full({1, 4}, 2.0);
  const AutocastGuard guard(kFloat16);
  {
    const NoGradGuard off;
    linear(x, weight);
  }
  sum(linear(x, weight)).backward();
  CHECK(weight.grad().dtype() == kFloat32);
  check_close(weight.grad(), x);
  weight.detach().mul_(3);
  check_close(linear(x, weight), tensor({{24}}));
}

TEST_CASE("autocast keeps activations in 16 bits, so gradients can really underflow and overflow") {
  const Tensor weight = full({256, 256}, 1.0 / 256).requires_grad_();
  const Tensor x = ones({2048, 256});
  const auto held_by_graph = [&](DType dtype) {
    const int64_t before = memory_stats().allocated;
    const Tensor loss = autocast(dtype, [&] { return sum(linear(linear(linear(x * 1, weight), weight), weight)); });
    return static_cast<double>(memory_stats().allocated - before);
  };
  CHECK(held_by_graph(kFloat16) < 0.6 * held_by_graph(kFloat32));

  const auto gradient = [&](double scale) {
    weight.mutable_grad() = {};
    (autocast(kFloat16, [&] { return sum(linear(x, weight)); }) * scale).backward();
    return weight.grad()[0][0].item<float>();
  };
  CHECK(gradient(1e-8) == 0);
  CHECK(gradient(1) == 2048);
  CHECK(std::isinf(gradient(64)));
}

TEST_CASE("16-bit sums accumulate in float32 along every axis") {
  for (const DType dtype : {kFloat16, kBFloat16}) {
    CHECK(mean(ones(5000, dtype)).item<float>() == 1);
    check_close(mean(ones({5000, 3}, dtype), 0), ones(3), 0, 0);
    check_close(sum(softmax(ones(5000, dtype), 0).to(kFloat32)), tensor(1.0), 1e-2);
    check_close(sum(softmax(ones({5000, 3}, dtype), 0).to(kFloat32), 0), ones(3), 1e-2);
    const Tensor large = tensor({40000, 40000, -40000, -40000}, dtype).expand({2, 4});
    check_close(sum(large, 1), zeros(2));
    check_close(sum(large.t(), 0), zeros(2));

    const Tensor table = zeros({1, 2}, dtype).requires_grad_();
    sum(embedding(table, zeros(4096, kInt64))).backward();
    check_close(table.grad(), tensor({{4096, 4096}}));
  }
  check_close(sum(full(1 << 22, 0.1)), tensor(0.1F * (1 << 22)), 1e-5);
}

TEST_CASE("layer norm and cross entropy hold up far from zero") {
  const Tensor x = tensor({{-1.0, 0.0, 1.0, 2.0}});
  check_close(layer_norm(x + 10000, 4), layer_norm(x, 4), 1e-5);
  check_close(cross_entropy(x + 10000, tensor({1})), cross_entropy(x, tensor({1})), 1e-6);
  check_close(cross_entropy(tensor({{0.0, -INFINITY, 0.0}}), tensor({0})), tensor(std::log(2.0)));
}

TEST_CASE("with every target ignored the mean loss is NaN but the gradients are zero") {
  const Tensor logits = randn({3, 4}).requires_grad_();
  const Tensor loss = cross_entropy(logits, full(3, -100), {.label_smoothing = 0.1});
  loss.backward();
  CHECK(std::isnan(loss.item<float>()));
  check_close(logits.grad(), zeros({3, 4}), 0, 0);
}

TEST_CASE("a query that sees no key gives zeros and finite gradients") {
  for (const std::string& variant : kernel_variants()) {
    set_kernel_variant(variant);
    const Tensor q = randn({2, 4}).requires_grad_();
    const Tensor k = randn({3, 4}).requires_grad_();
    const Tensor out = attention(q, k, k, {.mask = tensor({{true, true, true}, {false, false, false}})});
    check_close(out[1], zeros(4), 0, 0);
    sum(out[0]).backward();
    check_close(q.grad()[1], zeros(4), 0, 0);
    CHECK(std::isfinite((sum(q.grad()) + sum(k.grad())).item<float>()));
  }
  set_kernel_variant("");
}

TEST_CASE("one query over five keys sees the first or all, by the causal alignment") {
  const Tensor q = zeros({1, 2});
  const Tensor v = arange(5.0).view({5, 1});
  check_close(scaled_dot_product_attention(q, zeros({5, 2}), v, {}, 0, true), tensor({{0}}));
  check_close(attention(q, zeros({5, 2}), v, {.causal = Causal::kBottomRight}), tensor({{2}}));
}

}  // namespace
}  // namespace wick
