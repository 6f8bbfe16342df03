// Matrix products and the fused linear layer.
#include <algorithm>
#include <array>

#include "kernels/gemm/gemm.h"
#include "runtime/autograd/views.h"
#include "runtime/ops/linear.h"
#include "runtime/ops/map.h"
#include "runtime/ops/random.h"
#include "runtime/ops/sparse.h"
#include "runtime/ops/unary.h"

namespace wick {
namespace {

void check_same_dtype(const Op& op, const Tensor& a, const Tensor& b) {
  op.check_floating(a);
  if (b.defined() && b.dtype() != a.dtype()) op.fail("the dtypes differ: ", a.dtype(), " and ", b.dtype());
}

// [m, k] by [k, n], or [batch, m, k] by [batch, k, n].
Tensor product(const Op& op, const Tensor& a, const Tensor& b) {
  Shape shape = a.sizes();
  shape.back() = b.size(-1);
  const Tensor c = op.empty(shape, a.dtype());
  op.run(kernels::gemm, {.batch = a.dim() == 3 ? a.size(0) : 1,
                         .m = a.size(-2),
                         .n = b.size(-1),
                         .k = a.size(-1),
                         .a = as_matrix(a),
                         .b = as_matrix(b),
                         .c = output(c)});
  return op.record(
      c, {a, b},
      [op, a = Saved(a, b.requires_grad()), b = Saved(b, a.requires_grad())](const Tensor& dc, const Node& node) {
        return Grads{node.needs(0) ? product(op, dc, (*b).transpose(-1, -2)) : Tensor(),
                     node.needs(1) ? product(op, (*a).transpose(-1, -2), dc) : Tensor()};
      });
}

// A product of the given shape, with nothing expanded. The batch dimensions that only `a` has join its rows, and those
// of `b` its columns.
Tensor folded_product(const Op& op, Tensor a, Tensor b, const Shape& shape) {
  const auto rank = static_cast<int64_t>(shape.size());
  while (a.dim() < rank) a = a.unsqueeze(0);
  while (b.dim() < rank) b = b.unsqueeze(0);
  Shape order;  // of the dimensions of c: the shared ones, its rows and its columns
  const auto list = [&](const auto& belongs, int64_t last) {
    int64_t size = last < 0 ? 1 : shape[last];
    for (int64_t d = 0; d < rank - 2; ++d) {
      if (!belongs(d)) continue;
      order.push_back(d);
      size *= shape[d];
    }
    if (last >= 0) order.push_back(last);
    return size;
  };
  const int64_t batch = list([&](int64_t d) { return a.size(d) == b.size(d); }, -1);
  const int64_t rows = list([&](int64_t d) { return a.size(d) > b.size(d); }, rank - 2);
  const int64_t columns = list([&](int64_t d) { return a.size(d) < b.size(d); }, rank - 1);

  // With k last, each operand's own dimensions are in that order too, and the others have a size of 1.
  Shape batch_first;
  Shape sizes;
  Shape back = order;
  for (int64_t i = 0; i < rank; ++i) {
    if (order[i] < rank - 2) batch_first.push_back(order[i]);
    sizes.push_back(shape[order[i]]);
    back[order[i]] = i;
  }
  batch_first.push_back(rank - 2);
  batch_first.push_back(rank - 1);
  const Tensor left = a.permute(batch_first).reshape({batch, rows, a.size(-1)});
  const Tensor right = b.transpose(-1, -2).permute(batch_first).reshape({batch, columns, a.size(-1)});
  return product(op, left, right.transpose(1, 2)).view(sizes).permute(back).contiguous();
}

Tensor batched_product(const Op& op, const Tensor& a, const Tensor& b) {
  const Shape batch = broadcast_shapes(op, a.sizes().slice(0, a.dim() - 2), b.sizes().slice(0, b.dim() - 2));
  const auto in_batch = [&batch](int64_t rows, int64_t columns) {
    Shape full = batch;
    full.push_back(rows);
    full.push_back(columns);
    return full;
  };
  const Shape shape = in_batch(a.size(-2), b.size(-1));
  if (b.dim() == 2) return product(op, as_rows(a), b).view(shape);
  constexpr int64_t kMostCopies = 4;
  // A broadcast operand, or its gradient, takes the memory of a copy for each matrix of the result.
  const Shape full_a = in_batch(a.size(-2), a.size(-1));
  const Shape full_b = in_batch(b.size(-2), b.size(-1));
  if (std::max(full_a.numel(), full_b.numel()) / kMostCopies > std::max({a.numel(), b.numel(), shape.numel()})) {
    return folded_product(op, a, b, shape);
  }
  const auto stacked = [&batch](const Tensor& x, const Shape& full) {
    return x.expand(full).reshape({batch.numel(), x.size(-2), x.size(-1)});
  };
  return product(op, stacked(a, full_a), stacked(b, full_b)).view(shape);
}

static_assert(static_cast<int>(Activation::kSilu) == static_cast<int>(kernels::Activation::kSilu));

// Backward can undo an epilogue without its input only if there is no activation, or if the output shows where ReLU
// and dropout gave zero. The residual must be one that the kernel can add as it is.
bool can_fuse(const Epilogue& epilogue, const Shape& shape, DType dtype, bool recorded) {
  const Tensor& residual = epilogue.residual;
  if (residual.defined()) {
    const bool same_precision = residual.is_floating_point() && (residual.dtype() == kFloat64) == (dtype == kFloat64);
    if (residual.sizes() != shape || !same_precision) return false;
  }
  return !recorded || epilogue.activation == Activation::kNone ||
         (epilogue.activation == Activation::kRelu && !residual.defined());
}

// The result has the shape `shape`.
Tensor fused_linear(const Op& op, const Tensor& x, const LinearWeight& given, const Tensor& bias,
                    const Epilogue& epilogue, const Shape& shape, bool recorded) {
  const Tensor& weight = given.values;
  const Tensor& residual = epilogue.residual;
  const auto adjacent = [](const Tensor& t) { return !t.defined() || t.is_contiguous() ? t : t.detach().contiguous(); };
  const kernels::DropoutMask mask = draw_dropout_mask(op, epilogue.dropout);
  const Tensor rows = x.dim() == 2 ? x : as_rows(x.detach());
  const Tensor y = op.empty(shape, residual.defined() ? promote_types(x.dtype(), residual.dtype()) : x.dtype());
  const Tensor adjacent_bias = adjacent(bias);
  const Tensor adjacent_residual = adjacent(residual);
  const kernels::GemmArgs args = {.m = rows.size(0),
                                  .n = given.outputs,
                                  .k = rows.size(1),
                                  .a = as_matrix(rows),
                                  .b = {input(weight), weight.stride(1), weight.stride(0)},
                                  .c = output(y),
                                  .bias = input(adjacent_bias),
                                  .activation = static_cast<kernels::Activation>(epilogue.activation),
                                  .dropout = mask,
                                  .residual = input(adjacent_residual)};
  given.products ? given.products->forward(op, args) : op.run(kernels::gemm, args);
  if (!recorded) {
    if (anomaly_hooks != nullptr) op.check_for_nan(y, {x, weight, bias, residual});
    return y;
  }

  const auto backward = [op, mask, products = given.products, x = Saved(x, weight.requires_grad()),
                         weight = Saved(given.kept, x.requires_grad() && !given.products),
                         y = epilogue.activation == Activation::kRelu ? Saved::output(y) : Saved()](const Tensor& dy,
                                                                                                    const Node& node) {
    const Node::Input& first = node.inputs[0];
    const Tensor g = as_rows(y ? relu_backward(dy, *y, mask.scale) : apply_dropout_mask(dy, mask, first.dtype));
    const Tensor d_bias = node.needs(2) ? sum(g, 0) : Tensor();
    Tensor dx;
    if (node.needs(0)) {
      dx = (products ? products->backward(g) : product(op, g, (*weight).to(node.inputs[1].dtype))).view(first.sizes);
    }
    return Grads{dx, node.needs(1) ? product(op, g.t(), as_rows(*x)) : Tensor(), d_bias, dy};
  };
  return op.record(y, {x, weight, bias, residual}, backward);
}

}  // namespace

kernels::Matrix as_matrix(const Tensor& x) {
  return {input(x), x.stride(-2), x.stride(-1), x.dim() == 3 ? x.stride(0) : 0};
}

Tensor as_rows(const Tensor& x) {
  return x.dim() == 2 ? x : x.reshape({x.sizes().slice(0, x.dim() - 1).numel(), x.size(-1)});
}

void check_linear(const Op& op, const Tensor& input, const Shape& weight, const Tensor& bias,
                  const Epilogue& epilogue) {
  if (epilogue.residual.defined()) op.check(epilogue.residual);
  if (weight.size() != 2 || input.dim() == 0 || input.size(-1) != weight[1]) {
    op.fail("expected an input [..., in] and a weight [out, in], got ", input.sizes(), " and ", weight);
  }
  if (bias.defined() && bias.sizes() != Shape(weight[0])) {
    op.fail("the bias ", bias.sizes(), " does not match the weight ", weight);
  }
}

Tensor project(const Op& op, const Tensor& x, const LinearWeight& weight, const Tensor& bias,
               const Epilogue& epilogue) {
  Shape shape = x.sizes();
  shape.back() = weight.outputs;
  const bool recorded = is_grad_enabled() && should_record(std::array{x, weight.values, bias, epilogue.residual});
  if (can_fuse(epilogue, shape, x.dtype(), recorded)) {
    return fused_linear(op, x, weight, bias, epilogue, shape, recorded);
  }
  return apply_epilogue(fused_linear(op, x, weight, bias, {}, shape, recorded), epilogue);
}

Tensor matmul(const Tensor& a, const Tensor& b) {
  if (a.defined() && a.is_sparse()) return sparse_ops(a).matmul(a, b);
  const Op op("matmul", a, Precision::kLow);
  op.check(b);
  if (a.dim() == 0 || b.dim() == 0) op.fail("both need at least one dimension: ", a.sizes(), " and ", b.sizes());
  if (a.size(-1) != b.size(b.dim() == 1 ? 0 : -2)) op.fail("inner sizes differ: ", a.sizes(), " and ", b.sizes());
  const Tensor left = op.cast(a.dim() == 1 ? a.unsqueeze(0) : a);
  const Tensor right = op.cast(b.dim() == 1 ? b.unsqueeze(1) : b);
  check_same_dtype(op, left, right);

  Tensor c = left.dim() == 2 && right.dim() == 2 ? product(op, left, right) : batched_product(op, left, right);
  if (a.dim() == 1) c = c.squeeze(-2);
  return as_new_tensor(b.dim() == 1 ? c.squeeze(-1) : c);
}

Tensor apply_epilogue(const Tensor& input, const Epilogue& epilogue) {
  Tensor y = input;
  switch (epilogue.activation) {
    case Activation::kNone: break;
    case Activation::kRelu: y = relu(y); break;
    case Activation::kGelu: y = gelu(y); break;
    case Activation::kGeluTanh: y = gelu(y, "tanh"); break;
    case Activation::kSilu: y = silu(y); break;
  }
  y = dropout(y, epilogue.dropout);
  return epilogue.residual.defined() ? epilogue.residual + y : y;
}

Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias, const Epilogue& epilogue) {
  const Op op("linear", input, Precision::kLow);
  op.check(weight);
  check_linear(op, input, weight.sizes(), bias, epilogue);
  const auto run = [&](const Tensor& x, const Tensor& w, const Tensor& b, const Tensor& kept) {
    check_same_dtype(op, x, w);
    check_same_dtype(op, x, b);
    return project(op, x, {w, kept, w.size(0)}, b, epilogue);
  };
  if (weight.is_cuda() && op.dtype(weight) != weight.dtype()) {
    if (bias.defined()) op.check(bias);
    const auto cast =
        cast_all({input, weight, bias}, {op.dtype(input), op.dtype(weight), op.dtype(bias.defined() ? bias : weight)});
    return run(cast[0], cast[1], cast[2], cast[1]);
  }
  const Tensor x = op.cast(input);
  const Tensor w = op.cast(weight);
  // A parameter, or a part of one, is in memory anyway. Casting it again is cheaper than holding a copy until backward.
  return run(x, w, op.cast(bias), weight.is_leaf() || weight.impl().base.defined() ? weight : w);
}

}  // namespace wick
