// What a row cannot say: gradients that are conventions and not derivatives, and arguments of different dtypes.
#include "tests/support/check.h"
#include "wick/ops.h"

namespace wick::test {
namespace {

Tensor gradient_of(Tensor (*function)(const Tensor&), const Tensor& at) {
  const Tensor x = at.clone().requires_grad_();
  sum(function(x)).backward();
  return x.grad();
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

}  // namespace
}  // namespace wick::test
