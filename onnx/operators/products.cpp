// Matrix products.
#include <map>

#include "onnx/fusions/fusions.h"
#include "onnx/operators/layer.h"
#include "onnx/operators/row.h"

namespace wick::onnx {
namespace {

// wick's product takes no integers, and float64 would round the large ones.
Tensor product(const Tensor& a, const Tensor& b) {
  if (a.is_floating_point() || b.is_floating_point()) return matmul(a, b);
  if (a.dim() == 0 || b.dim() == 0 || a.size(-1) != b.size(b.dim() == 1 ? 0 : -2)) {
    stop("inner sizes differ: ", a.sizes(), " and ", b.sizes());
  }
  if (b.dim() == 1) return sum(a * b, -1).to(a.dtype());
  return sum(a.unsqueeze(-1) * (a.dim() == 1 ? b : b.unsqueeze(-3)), -2).to(a.dtype());
}

void mat_mul(Call& c) { c.set(product(c[0], c[1])); }

Run prepare_gemm(Setup& node) {
  return [alpha = node.real("alpha", 1), beta = node.real("beta", 1), transpose_a = node.integer("transA", 0) != 0,
          transpose_b = node.integer("transB", 0) != 0](Call& c) {
    if (c[0].dim() == 0 || c[1].dim() != 2) stop("cannot multiply ", c[0].sizes(), " by ", c[1].sizes());
    const Tensor a = transpose_a && c[0].dim() > 1 ? c[0].transpose(-1, -2) : c[0];
    const Tensor b = transpose_b ? c[1].t() : c[1];
    const Tensor addend = beta == 0 ? Tensor() : c[2];
    const bool is_bias = !addend.defined() || (beta == 1 && addend.sizes() == Shape(b.size(1)));
    if (a.is_floating_point() && alpha == 1 && is_bias) return c.set(linear(a, b.t(), addend));

    const auto scaled = [](const Tensor& x, float factor) {
      return factor == 1 ? x : (x.is_floating_point() ? x : x.to(kFloat64)) * factor;
    };
    const Tensor ab = product(a, b);
    const Tensor y = scaled(ab, alpha);
    c.set((addend.defined() ? y + scaled(addend, beta).expand(y.sizes()) : y).to(ab.dtype()));
  };
}

// One product for each group that is chosen, of all the rows that chose it.
Run prepare_grouped_mat_mul(Setup& node) {
  return [transposed = node.integer("transB", 0) != 0](Call& c) {
    const Tensor x = c[0];
    if (x.dim() != 2 || c[1].dim() != 3 || c[2].dim() != 2 || c[2].size(0) != x.size(0)) {
      stop("expected [M, K], 3-D weights and indices [M, S], got ", x.sizes(), ", ", c[1].sizes(), " and ",
           c[2].sizes());
    }
    const Tensor weights = transposed ? c[1] : c[1].transpose(1, 2);
    expect_shape("the bias", c[3], weights.sizes().slice(0, 2));
    const std::vector<int64_t> chosen = c.integers(2);
    std::map<int64_t, std::vector<int64_t>> choices;
    for (int64_t i = 0; i < std::ssize(chosen); ++i) choices[chosen[i]].push_back(i);
    std::vector<Tensor> parts;
    std::vector<int64_t> order(chosen.size());
    int64_t done = 0;
    for (auto& [group, rows] : choices) {
      if (group < 0 || group >= weights.size(0)) stop("there is no group ", group, " in ", c[1].sizes());
      for (int64_t& row : rows) {
        order[row] = done++;
        row /= c[2].size(1);
      }
      parts.push_back(
          linear(embedding(x, tensor(rows, x.device())), weights[group], c.has(3) ? c[3][group] : Tensor()));
    }
    const Tensor y = parts.empty() ? zeros({0, weights.size(1)}, x.options()) : cat(parts);
    c.set(embedding(y, tensor(order, x.device()).view(c[2].sizes())));
  };
}

}  // namespace

WICK_ONNX_OPERATOR(Gemm, 7, {2, 3}, prepare_gemm, fuse_linear);
WICK_ONNX_OPERATOR(GroupedMatMul, 29, {3, 4}, prepare_grouped_mat_mul);
WICK_ONNX_OPERATOR(MatMul, 1, {2}, plain<mat_mul>, fuse_linear);

}  // namespace wick::onnx
