// The fusions, for the rows of the operators that they start from.
#pragma once

namespace wick::onnx {

struct Node;
class Rewriter;

// With a constant weight: the layer, and what follows it up to its activation and its residual.
void fuse_conv(Rewriter& graph, Node& node);
void fuse_conv_transpose(Rewriter& graph, Node& node);
// For MatMul and Gemm.
void fuse_linear(Rewriter& graph, Node& node);

// For Erf, Tanh and Sigmoid: GELU and SiLU that are spelled out.
void fuse_activation(Rewriter& graph, Node& node);
// For ReduceMean: a layer norm or an RMS norm that is spelled out.
void fuse_norm(Rewriter& graph, Node& node);
// For Softmax: the products on both sides of it.
void fuse_attention(Rewriter& graph, Node& node);

}  // namespace wick::onnx
