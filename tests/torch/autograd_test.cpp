// torch::autograd::Function: its kinds of arguments and results, and its errors.
#include <torch/torch.h>

#include "tests/support/check.h"

namespace {

using torch::Tensor;
using torch::autograd::AutogradContext;
using torch::autograd::Function;
using torch::autograd::variable_list;
using wick::test::check_close;
using wick::test::check_throws;

// The product of a list's two tensors plus an optional third, and where that is positive.
struct Mixed : Function<Mixed> {
  static variable_list forward(AutogradContext* context, const std::string& label, at::TensorList pair,
                               const std::optional<Tensor>& bias) {
    context->save_for_backward(pair);
    context->saved_data["label"] = label;
    context->saved_data["sizes"] = pair[0].sizes();
    context->saved_data["biased"] = bias.has_value();
    const Tensor y = pair[0] * pair[1] + bias.value_or(torch::zeros({}));
    const Tensor positive = (y > 0).to(torch::kFloat);
    context->mark_non_differentiable({positive});
    return {y, positive};
  }

  static variable_list backward(AutogradContext* context, variable_list& dy) {
    CHECK(context->saved_data["label"].toStringRef() == "label");
    CHECK(context->saved_data["sizes"].toIntVector() == std::vector<int64_t>{2});
    CHECK(context->needs_input_grad(0));
    CHECK_FALSE(context->needs_input_grad(1));
    const Tensor d_bias = context->saved_data["biased"].toBool() ? dy[0] : Tensor();
    return {Tensor(), dy[0] * context->get_saved_variables()[1], Tensor(), d_bias};
  }
};

// Returns `defined` gradients and then `undefined` ones for its three arguments.
struct Returns : Function<Returns> {
  static Tensor forward(AutogradContext* context, const Tensor& x, int defined, int undefined) {
    context->saved_data["counts"] = std::vector<int64_t>{defined, undefined};
    return x * 1;
  }

  static variable_list backward(AutogradContext* context, const variable_list& dy) {
    const auto counts = context->saved_data["counts"].toIntVector();
    variable_list gradients(counts[0], dy[0]);
    gradients.resize(counts[0] + counts[1]);
    return gradients;
  }
};

struct Exp : Function<Exp> {
  static Tensor forward(AutogradContext* context, const Tensor& x) {
    Tensor y = x.exp();
    context->save_for_backward({y});
    return y;
  }
  static variable_list backward(AutogradContext* context, const variable_list& dy) {
    return {dy[0] * context->get_saved_variables()[0]};
  }
};

TEST_CASE("a Function takes lists, optional tensors and other values, and gives several results") {
  const Tensor a = torch::tensor({2.0, -1.0}, torch::requires_grad());
  const Tensor b = torch::tensor({3.0, 4.0});
  const Tensor bias = torch::ones({2}, torch::requires_grad());

  const variable_list y = Mixed::apply("label", variable_list{a, b}, std::optional(bias));
  check_close(y[0], torch::tensor({7, -3}));
  CHECK_FALSE(y[1].requires_grad());
  CHECK(y[0].grad_fn()->name().ends_with("Mixed"));
  y[0].sum().backward();
  check_close(a.grad(), b);
  check_close(bias.grad(), torch::ones({2}));

  Mixed::apply("label", at::TensorList({a, b}), std::nullopt)[0].sum().backward();
  check_close(a.grad(), 2 * b);
}

TEST_CASE("a Function's backward must give one gradient for each argument, and none for a number") {
  const Tensor x = torch::ones({}, torch::requires_grad());
  check_throws([&] { Returns::apply(x, 1, 1).backward(); }, "Returns: backward returned 2 gradients for 3 arguments");
  check_throws([&] { Returns::apply(x, 4, 0).backward(); }, "4 gradients for 3 arguments");
  check_throws([&] { Returns::apply(x, 2, 1).backward(); }, "argument 1, which is no tensor");
  Returns::apply(x, 1, 5).backward();
  CHECK(x.grad().item<float>() == 1);
}

TEST_CASE("a Function that saves its result has second derivatives") {
  const Tensor x = torch::tensor({0.0, 1.0}, torch::requires_grad());
  torch::autograd::grad({Exp::apply(2 * x).sum()}, {x}, {}, true, true)[0].sum().backward();
  check_close(x.grad(), 4 * torch::exp(2 * x));
}

TEST_CASE("an IValue refuses another type than its own") {
  check_throws([] { torch::IValue(1).toDouble(); }, "not a double");
  check_throws([] { torch::IValue().toTensor(); }, "not a tensor");
  CHECK(torch::IValue(1).toScalar().toDouble() == 1);
  CHECK(torch::IValue(torch::kHalf).toScalarType() == torch::kFloat16);
}

}  // namespace
