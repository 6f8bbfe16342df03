// Checks gradient clipping against values computed with PyTorch.
#include <cmath>
#include <limits>

#include "tests/support/check.h"
#include "wick/ops.h"
#include "wick/optim.h"

namespace wick::test {
namespace {

Tensor with_gradient(const Tensor& gradient) {
  const Tensor parameter = zeros(gradient.sizes(), gradient.options()).requires_grad_();
  parameter.mutable_grad() = gradient;
  return parameter;
}

TEST_CASE("clip_grad_norm_ follows PyTorch for each kind of norm") {
  struct Case {
    double power;
    double norm;
    double clipped;  // the first element
  };
  for (const Case& pytorch : {Case{2, 13, 0.461538434}, Case{1, 19, 0.315789431}, Case{3, 12.207056, 0.491518974},
                              Case{std::numeric_limits<double>::infinity(), 12, 0.49999997}}) {
    const Tensor a = with_gradient(tensor({3.0, -4.0}));
    const Tensor b = with_gradient(tensor({12.0}));
    const double norm =
        optim::clip_grad_norm_({a, zeros(2).requires_grad_(), with_gradient(zeros(0)), b}, 2, pytorch.power);
    CHECK(std::abs(norm - pytorch.norm) < 2e-6);
    check_close(cat({a.grad(), b.grad()}), tensor({3.0, -4.0, 12.0}) * (pytorch.clipped / 3), 5e-7, 0);
  }
}

TEST_CASE("clip_grad_norm_ leaves small gradients alone") {
  const Tensor p = with_gradient(tensor({3.0, -4.0}));
  CHECK(optim::clip_grad_norm_({p}, 6) == 5);
  CHECK(equal(p.grad(), tensor({3.0, -4.0})));
  CHECK(optim::clip_grad_norm_({}, 1) == 0);
}

TEST_CASE("clip_grad_norm_ scales a broadcast gradient once, and sums 16-bit squares in float32") {
  const Tensor p = with_gradient(full(1, 300, kFloat16).expand(4));
  CHECK(optim::clip_grad_norm_({p}, 1) == 600);
  CHECK(equal(p.grad(), full(4, 0.5, kFloat16)));
}

TEST_CASE("clip_grad_norm_ reports gradients that are not finite") {
  const Tensor p = with_gradient(tensor({1.0, std::nan("")}));
  check_throws([&] { optim::clip_grad_norm_({p}, 1, 2, true); }, "the norm of the gradients is");
  CHECK(p.grad()[0].item<float>() == 1);
  CHECK(std::isnan(optim::clip_grad_norm_({p}, 1)));
  check_throws([&] { optim::clip_grad_norm_({p}, -1); }, "max_norm");
}

TEST_CASE("clip_grad_value_ limits each element") {
  const Tensor p = with_gradient(tensor({3.0, -4.0, 0.5, std::nan("")}));
  optim::clip_grad_value_({p, zeros(1).requires_grad_()}, 2);
  check_close(p.grad(), tensor({2.0, -2.0, 0.5, std::nan("")}), 0, 0);
}

}  // namespace
}  // namespace wick::test
