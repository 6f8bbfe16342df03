// A tour of autograd, written for LibTorch: gradients, higher derivatives, hooks, and functions of your own.
#include <torch/torch.h>

#include <iostream>

using torch::autograd::AutogradContext;
using torch::autograd::tensor_list;

namespace {

void show(const char* name, const torch::Tensor& tensor) {
  const torch::Tensor flat = tensor.detach().flatten().to(torch::kDouble);
  const auto values = flat.accessor<double, 1>();
  std::cout << name << ' ' << tensor.sizes() << ':';
  for (const auto i : c10::irange(values.size(0))) std::cout << ' ' << values[i];
  std::cout << '\n';
}

// scale * x W^T, with its gradients written out.
struct ScaledProjection : torch::autograd::Function<ScaledProjection> {
  static torch::Tensor forward(AutogradContext* context, const torch::Tensor& x, double scale,
                               const torch::Tensor& weight) {
    context->save_for_backward({x, weight});
    context->saved_data["scale"] = scale;
    return scale * x.mm(weight.t());
  }

  static tensor_list backward(AutogradContext* context, const tensor_list& gradients) {
    const auto saved = context->get_saved_variables();
    const torch::Tensor dy = gradients[0] * context->saved_data["scale"].toDouble();
    return {dy.mm(saved[1]), torch::Tensor(), dy.t().mm(saved[0])};
  }
};

// Rounds, but passes the gradient on as if it had not.
struct StraightThrough : torch::autograd::Function<StraightThrough> {
  static torch::Tensor forward(AutogradContext* /*context*/, const torch::Tensor& x) { return x.round(); }
  static tensor_list backward(AutogradContext* /*context*/, tensor_list gradients) { return gradients; }
};

void first_gradients() {
  const auto x = torch::tensor({{0.5, -1.0}, {2.0, 0.25}}, torch::requires_grad());
  const auto hidden = torch::tanh(x * x + 1);
  hidden.retain_grad();
  const auto out = (hidden * x).mean();
  std::cout << "x is a leaf: " << x.is_leaf() << ", out has a grad_fn: " << (out.grad_fn() != nullptr) << '\n';
  out.backward();
  show("d out / d x", x.grad());
  show("d out / d hidden", hidden.grad());

  // A result with several elements needs a weight for each, and gradients add up until they are cleared.
  x.grad().zero_();
  x.register_hook([](const torch::Tensor& gradient) { return gradient.clamp(-3, 3); });
  x.pow(3).backward(torch::tensor({{1.0, 0.5}, {1.0, 0.1}}));
  show("clipped by a hook", x.grad());

  const torch::NoGradGuard no_grad;
  std::cout << "recorded under NoGradGuard: " << (x * 2).requires_grad() << '\n';
}

void higher_derivatives() {
  const auto x = torch::linspace(0, 1.5, 4, torch::dtype(torch::kDouble).requires_grad(true));
  torch::Tensor derivative = torch::sin(x) * torch::exp(-x);
  for (const char* name : {"first derivative", "second derivative", "third derivative"}) {
    derivative = torch::autograd::grad({derivative.sum()}, {x}, {}, /*retain_graph=*/true, /*create_graph=*/true)[0];
    show(name, derivative);
  }
}

void own_functions() {
  const auto x = torch::arange(6, torch::kFloat).view({2, 3}).div(4).requires_grad_();
  const auto weight = torch::cos(torch::arange(12, torch::kFloat)).view({4, 3}).requires_grad_();
  const auto y = StraightThrough::apply(ScaledProjection::apply(x, 2.5, weight));
  y.square().sum().backward();
  show("y", y);
  show("d / d x", x.grad());
  show("d / d weight", weight.grad());

  try {
    y.sum().backward();
  } catch (const c10::Error&) {
    std::cout << "a second backward pass is refused\n";
  }
}

}  // namespace

int main() {
  first_gradients();
  higher_derivatives();
  own_functions();
}
