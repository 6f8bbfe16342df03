// MatMul and Gemm with a constant matrix become packed linear layers.
#include <cmath>

#include "onnx/fusions/fusions.h"
#include "onnx/fusions/tail.h"

namespace wick::onnx {

void fuse_linear(Rewriter& graph, Node& node) {
  const std::optional<Constant> weight = graph.layer_weight(node.inputs[1]);
  if (!weight || weight->shape.size() != 2) return;
  Setup setup = graph.attributes(node);
  const bool is_gemm = node.type == "Gemm";
  const bool has_rows = setup.integer("transB", 0) != 0;  // one for each result
  const float alpha = setup.real("alpha", 1);
  const float beta = setup.real("beta", 1);
  if (setup.integer("transA", 0) != 0 || !std::isfinite(alpha) || !std::isfinite(beta)) return;
  const Shape shape = has_rows ? weight->shape : Shape(weight->shape[1], weight->shape[0]);

  Tail tail(graph, node, {.count = shape[0], .rank = is_gemm ? 2U : 0U});
  tail.multiply(std::vector<double>(shape[0], alpha));
  if (setup.has_input(2)) {
    const auto bias = tail.by_channel(node.inputs[2]);
    if (!bias) return;
    tail.add(*bias, beta);
  }
  tail.take_affine();
  tail.take_epilogue();

  const auto read = [read = weight->read, has_rows] { return has_rows ? read() : read().t(); };
  const PackedLinear layer(tail.reader(read), shape, tail.bias(), tail.epilogue);
  const size_t least_rank = std::max<size_t>(tail.pattern.least_rank, 1);
  const auto attempt = [=, device = graph.options().device](Call& c) -> Tensor {
    const Tensor x = c[0];
    if (x.dtype() != kFloat32 || x.device() != device || x.sizes().size() < least_rank) return {};
    if (x.size(-1) != shape[1] || x.numel() == 0 || (is_gemm && x.dim() != 2)) return {};
    Shape result = x.sizes();
    result.back() = shape[0];
    const std::optional<Tensor> residual = fit_residual(c[1], result);
    return residual ? layer(x, *residual) : Tensor();
  };
  graph.fuse(tail.pattern, node, "FusedLinear", {node.inputs[0], tail.residual}, attempt);
}

}  // namespace wick::onnx
