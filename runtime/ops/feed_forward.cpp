// The feed-forward block. Of the six products of its two passes, five read or write the hidden activations or their
// gradient. Those are zero in the same places: in half of them at first, and in more as training goes on.
#include "runtime/ops/feed_forward.h"

#include "kernels/sparse_gemm/sparse_gemm.h"
#include "runtime/ops/linear.h"
#include "runtime/ops/map.h"
#include "runtime/ops/random.h"
#include "runtime/ops/unary.h"

namespace wick {
namespace {

enum Inputs : uint8_t { kX, kWidenWeight, kWidenBias, kNarrowWeight, kNarrowBias };

kernels::GemmArgs product_args(const Tensor& a, const Tensor& b, const Tensor& c) {
  return {.m = a.size(0), .n = b.size(1), .k = a.size(1), .a = as_matrix(a), .b = as_matrix(b), .c = output(c)};
}

// The products of backward. Where that is recorded for a second derivative, they are the plain differentiable ones.
Tensor sparse_product(const Op& op, const Tensor& sparse, const Tensor& dense) {
  if (is_grad_enabled()) return matmul(sparse, dense);
  const Tensor c = op.empty({sparse.size(0), dense.size(1)}, dense.dtype());
  op.run(kernels::sparse_gemm, product_args(sparse, dense, c));
  return c;
}

Tensor sampled_product(const Op& op, const Tensor& a, const Tensor& b, const Tensor& pattern, double scale) {
  if (is_grad_enabled()) return relu_backward(matmul(a, b), pattern.detach(), scale);
  const Tensor c = op.empty(pattern.sizes(), a.dtype());
  op.run(kernels::sampled_gemm,
         {a.size(0), b.size(1), a.size(1), as_matrix(a), as_matrix(b), input(pattern), scale, output(c)});
  return c;
}

struct Backward {
  Grads operator()(const Tensor& dy, const Node& node) const {
    const DType dtype = node.inputs[kX].dtype;
    const Tensor rows = as_rows(*x);
    const Tensor g = as_rows(apply_dropout_mask(dy, second_mask, dtype));
    // The saved activations are no part of the graph, so a second derivative computes them again.
    const Tensor h = is_grad_enabled() ? activate(rows) : *hidden;
    const Tensor dh = sampled_product(op, g, (*narrow).to(dtype), h, first_mask.scale);
    return {node.needs(kX) ? sparse_product(op, dh, (*widen).to(dtype)).view(node.inputs[kX].sizes) : Tensor(),
            node.needs(kWidenWeight) ? sparse_product(op, dh.t(), rows) : Tensor(),
            node.needs(kWidenBias) ? sum(dh, 0) : Tensor(),
            node.needs(kNarrowWeight) ? sparse_product(op, h.t(), g).t() : Tensor(),
            node.needs(kNarrowBias) ? sum(g, 0) : Tensor(),
            dy};
  }

  Tensor activate(const Tensor& rows) const {
    const DType dtype = rows.dtype();
    return apply_dropout_mask(relu(linear(rows, (*widen).to(dtype), widen_bias ? *widen_bias : Tensor())), first_mask,
                              dtype);
  }

  Op op;
  kernels::DropoutMask first_mask, second_mask;
  Saved x, hidden, widen_bias;
  Saved widen, narrow;  // as they were before autocast, since those are in memory anyway
};

// Whether the kernels take these as they are. linear() says what is wrong with the others, or finds another way.
bool fits(const Op& op, const Tensor& x, const Projection& widen, const Projection& narrow, const Tensor& residual) {
  const auto is_like_x = [&](const Tensor& t) {
    return !t.is_sparse() && t.device() == x.device() && op.dtype(t) == op.dtype(x) && t.is_contiguous();
  };
  const auto maps = [&](const Projection& p, int64_t inputs, int64_t outputs) {
    return is_like_x(p.weight) && p.weight.sizes() == Shape{outputs, inputs} &&
           (!p.bias.defined() || (is_like_x(p.bias) && p.bias.sizes() == Shape(outputs)));
  };
  return x.is_floating_point() && x.dim() > 0 && widen.weight.dim() == 2 && residual.sizes() == x.sizes() &&
         is_like_x(residual) && maps(widen, x.size(-1), widen.weight.size(0)) &&
         maps(narrow, widen.weight.size(0), x.size(-1));
}

}  // namespace

Tensor relu_feed_forward(const Tensor& input, const Projection& widen, const Projection& narrow, double dropout,
                         const Tensor& residual) {
  const Op op("feed_forward", input, Precision::kLow);
  if (!fits(op, input, widen, narrow, residual)) {
    const Tensor hidden =
        linear(input, widen.weight, widen.bias, {.activation = Activation::kRelu, .dropout = dropout});
    return linear(hidden, narrow.weight, narrow.bias, {.dropout = dropout, .residual = residual});
  }
  const Tensor x = op.cast(input);
  const Projection first = {op.cast(widen.weight), op.cast(widen.bias)};
  const Projection second = {op.cast(narrow.weight), op.cast(narrow.bias)};
  const Tensor rows = as_rows(x.detach());
  const Tensor hidden = op.empty({rows.size(0), first.weight.size(0)}, x.dtype());
  const Tensor y = op.empty(x.sizes(), promote_types(x.dtype(), residual.dtype()));

  kernels::GemmArgs widening = product_args(rows, first.weight.detach().t(), hidden);
  widening.bias = wick::input(first.bias);
  widening.activation = kernels::Activation::kRelu;
  widening.dropout = draw_dropout_mask(op, dropout);
  op.run(kernels::gemm, widening);

  kernels::GemmArgs narrowing = product_args(hidden, second.weight.detach().t(), y);
  narrowing.bias = wick::input(second.bias);
  narrowing.dropout = draw_dropout_mask(op, dropout);
  narrowing.residual = wick::input(residual);
  op.run(kernels::sparse_gemm, narrowing);

  const std::initializer_list<Tensor> inputs = {x, first.weight, first.bias, second.weight, second.bias, residual};
  const bool recorded = should_record(inputs);
  return op.record(y, inputs,
                   Backward{op, widening.dropout, narrowing.dropout, Saved(x, recorded), Saved(hidden, recorded),
                            Saved(first.bias, recorded && first.bias.defined()), Saved(widen.weight, recorded),
                            Saved(narrow.weight, recorded)});
}

}  // namespace wick
