// What a row cannot say: gradients that are conventions and not derivatives, and arguments of different dtypes.
#include <cmath>
#include "tests/support/check.h"

#include "wick/ops.h"

namespace wick::test {
namespace {

Tensor gradient_of(Tensor (*function)(const Tensor&), const Tensor& at) {
  const Tensor x = at.clone().requires_grad_();
  sum(function(x)).backward();
  return x.grad();
}

TEST_CASE("clamp has no gradient at a bound, and the activations that bend there keep theirs") {
  const auto slopes = [](const std::function<Tensor(const Tensor&)>& function) {
    const Tensor x = tensor({0.0, 1.0, 2.0}).requires_grad_();
    sum(function(x)).backward();
    return x.grad();
  };
  check_close(slopes([](const Tensor& x) { return clamp(x, 0, 2); }), tensor({0.0, 1.0, 0.0}));
  check_close(slopes([](const Tensor& x) { return x.clamp_min(0); }), tensor({0.0, 1.0, 1.0}));
  check_close(slopes([](const Tensor& x) { return x.clone().clamp_max_(2); }), tensor({1.0, 1.0, 0.0}));
  check_close(slopes([](const Tensor& x) { return elu(x, 0.5); }), tensor({0.5, 1.0, 1.0}));
  check_close(slopes([](const Tensor& x) { return softplus(x, 1, 0); }), tensor({0.5, 1.0, 1.0}));
}

TEST_CASE("padding from the inside must leave something") {
  check_throws([] { pad(ones({2, 1}), {-1, 0}, "reflect"); }, "nothing is left of dimension 1");
  check_throws([] { pad(ones({2, 4}), {-2, -2}, "replicate"); }, "nothing is left of dimension 1");
}

TEST_CASE("at a kink or a tie the gradient is PyTorch's") {
  const Tensor x = tensor({-1.0, 0.0, 2.0, 2.0, 2.0});
  check_close(gradient_of(relu, x), tensor({0, 0, 1, 1, 1}));
  check_close(gradient_of(abs, x), tensor({-1, 0, 1, 1, 1}));
  check_close(gradient_of([](const Tensor& v) { return maximum(v, 0); }, x), tensor({0.0, 0.5, 1.0, 1.0, 1.0}));
  check_close(gradient_of([](const Tensor& v) { return amax(v); }, x), tensor({0, 0, 1, 1, 1}) / 3);
  check_close(gradient_of([](const Tensor& v) { return pow(v, 0); }, x), zeros(5));
}

TEST_CASE("an embedding's padding row is read but gets no gradient") {
  const Tensor weight = arange(6.0).view({3, 2}).clone().requires_grad_();
  const Tensor rows = embedding(weight, tensor({1, 2, 2}), /*padding_idx=*/1);
  sum(rows).backward();
  check_close(rows, tensor({{2, 3}, {4, 5}, {4, 5}}));
  check_close(weight.grad(), tensor({{0, 0}, {0, 0}, {2, 2}}));
}

TEST_CASE("layer norm gives zeros for a constant row") {
  check_close(layer_norm(randn({100, 1}).expand({100, 37}), 37), zeros({100, 37}), 0, 1e-12);
}

TEST_CASE("arguments of different dtypes are promoted, and each gets a gradient of its own dtype") {
  struct Promotion {
    DType a, b, result, result_with_scalar_b;
  };
  for (const Promotion& p : {Promotion{kBool, kInt8, kInt8, kInt8},
                             {kUInt8, kInt32, kInt32, kUInt8},
                             {kInt32, kInt64, kInt64, kInt32},
                             {kInt64, kFloat16, kFloat16, kFloat16},
                             {kFloat16, kBFloat16, kFloat32, kFloat16},
                             {kBFloat16, kFloat32, kFloat32, kBFloat16},
                             {kFloat32, kFloat64, kFloat64, kFloat32}}) {
    INFO(std::string(to_string(p.a)), " and ", std::string(to_string(p.b)));
    const Tensor a = tensor({0, 1}, p.a).requires_grad_(is_floating_point(p.a));
    const Tensor b = tensor({2, 3}, p.b).requires_grad_(is_floating_point(p.b));
    CHECK((a + b).dtype() == p.result);
    CHECK((b * a).dtype() == p.result);
    CHECK(cat({a, b}).dtype() == p.result);
    CHECK((a + b[0]).dtype() == p.result_with_scalar_b);
    check_close(a + b, tensor({2, 4}), 0, 0);
    if (!a.requires_grad()) continue;
    sum(a * b).backward();
    CHECK(a.grad().dtype() == p.a);
    CHECK(b.grad().dtype() == p.b);
    check_close(stack({a.grad(), b.grad()}), tensor({{2, 3}, {0, 1}}), 0, 0);
  }
}

TEST_CASE("a number that an integer result cannot hold is refused, and does not wrap around") {
  const Tensor bytes = tensor({1, 200}, kUInt8);
  check_throws([&] { clamp(bytes, {}, -1); }, "clamp: -1 does not fit in uint8");
  check_throws([&] { clamp(bytes, 300); }, "clamp: 300 does not fit in uint8");
  check_throws([&] { minimum(bytes, -2); }, "minimum: -2 does not fit in uint8");
  check_throws([&] { where(bytes > 1, 256, bytes); }, "where: 256 does not fit in uint8");
  check_throws([] { tensor({1, 128}, kInt8); }, "tensor: 128 does not fit in int8");
  check_close(clamp(bytes, 300.0), tensor({300, 300}));
}

TEST_CASE("circular padding wraps around what a negative count leaves") {
  check_close(pad(tensor({{1, 2, 3, 4}}), {-1, 2}, "circular"), tensor({{2, 3, 4, 2, 3}}));
  check_close(pad(tensor({{1, 2, 3, 4}}), {1, -2}, "circular"), tensor({{2, 1, 2}}));
  check_throws([] { pad(ones({1, 4}), {-3, 2}, "circular"); }, "too short");
}

TEST_CASE("flip and topk take a single number, and logsumexp takes integers") {
  check_close(flip(tensor(3), 0), tensor(3));
  check_close(std::get<0>(topk(tensor(3), 1)), tensor(3));
  check_close(logsumexp(tensor({2, 2}), 0), 2 + log(tensor(2)));
}

TEST_CASE("the power 0.5 is the square root, also of minus infinity") {
  check_close(pow(tensor({4.0, -HUGE_VAL}), 0.5), tensor({2.0, NAN}));
}

TEST_CASE("allclose refuses a negative tolerance") {
  check_throws([] { allclose(ones(2), ones(2), -1); }, "cannot be negative");
}

}  // namespace
}  // namespace wick::test
