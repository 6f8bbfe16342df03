// Convolutions with a constant weight become packed layers. A transposed one that cannot takes in its batch norm.
#include <algorithm>

#include "onnx/fusions/fusions.h"
#include "onnx/fusions/tail.h"
#include "onnx/operators/window.h"

namespace wick::onnx {
namespace {

constexpr int64_t kMostZeros = 1 << 16;

// The zeros that a Pad node puts around the spatial dimensions, if it does nothing else.
std::optional<Margins> zeros_of(const Rewriter& graph, const Node& pad, size_t rank) {
  const auto pads = graph.integers(input_of(pad, 1));
  if (!pads || pads->size() != 2 * rank || input_of(pad, 3) != kNoValue) return {};
  Pattern unused;
  if (input_of(pad, 2) != kNoValue && graph.number(pad.inputs[2], unused) != 0.0) return {};
  if (graph.attributes(pad).text("mode", "constant") != "constant") return {};
  const std::vector<int64_t>& p = *pads;
  for (size_t i = 0; i < p.size(); ++i) {
    if (p[i] < 0 || p[i] > (i % rank < 2 ? 0 : kMostZeros)) return {};
  }
  return rank == 3 ? Margins{0, p[2], 0, p[5]} : Margins{p[2], p[3], p[6], p[7]};
}

// The tail of a layer whose third input is its bias.
std::optional<Tail> tail_of(const Rewriter& graph, Node& node, int64_t channels, size_t rank) {
  Tail tail(graph, node, {channels, rank - 2, rank});
  if (input_of(node, 2) != kNoValue) {
    const auto bias = tail.listed(node.inputs[2]);
    if (!bias) return {};
    tail.add(*bias);
  }
  tail.take_affine();
  return tail;
}

// A line of samples is an image of one row.
Shape with_rows(Shape sizes, size_t rank) {
  if (rank == 3) sizes.insert(sizes.size() - 1, 1);
  return sizes;
}

struct FusedConv {
  PackedConv2d layer;
  Windows windows;
  Shape weight;
  int64_t groups;
  Margins zeros;
  Device device;

  Tensor operator()(Call& c) const {
    const Tensor x = c[0];
    const size_t rank = weight.size();
    if (x.dtype() != kFloat32 || x.device() != device || x.sizes().size() != rank) return {};
    if (x.size(1) != weight[1] * groups || x.numel() == 0) return {};
    Shape padded = x.sizes();
    padded.back() += zeros.left + zeros.right;
    padded[2] += zeros.top + zeros.bottom;
    const WindowAxes axes = windows.over(padded, weight);
    Shape result = {x.size(0), weight[0]};
    for (const WindowAxis& axis : axes) result.push_back(axis.windows);
    const std::optional<Tensor> residual = fit_residual(c[1], result);
    if (!residual || result.numel() == 0) return {};
    const WindowAxis rows = rank == 3 ? WindowAxis() : axes[0];
    const Margins margins = {zeros.top + rows.before, zeros.left + axes.back().before, zeros.bottom + rows.after,
                             zeros.right + axes.back().after};
    if (rank == 4) return layer(x, margins, *residual);
    return layer(x.unsqueeze(2), margins, residual->defined() ? residual->unsqueeze(2) : Tensor()).squeeze(2);
  }
};

// Where a transposed convolution's windows tile its result, it is a 1 x 1 convolution with outputs for each tap.
struct FusedUpsampling {
  PackedConv2d layer;
  Windows windows;
  Shape weight;  // [in, out, rows, columns]
  Device device;

  Tensor operator()(Call& c) const {
    const Tensor x = c[0];
    if (x.dtype() != kFloat32 || x.device() != device || x.dim() != 4 || x.size(1) != weight[0] || x.numel() == 0) {
      return {};
    }
    const WindowAxes axes = windows.under(x.sizes(), weight);
    if (std::ranges::any_of(axes, [](const WindowAxis& a) { return a.before != 0 || a.after != 0; })) return {};
    const Tensor taps = layer(x, {}).permute({0, 2, 3, 1}).unflatten(3, {weight[2], weight[3] * weight[1]});
    return taps.transpose(2, 3)
        .contiguous()
        .view({x.size(0), axes[0].size, axes[1].size, weight[1]})
        .permute({0, 3, 1, 2});
  }
};

void fuse_upsampling(Rewriter& graph, Node& node, Tail tail, const Constant& weight, const Windows& windows) {
  const Shape& shape = weight.shape;
  const int64_t taps = shape[2] * shape[3];
  tail.take_activation();
  if (tail.pattern.least_rank > shape.size()) return;
  const Shape rows = {taps * shape[1], shape[0], 1, 1};
  const auto read = [scaled = tail.reader([read = weight.read] { return read().transpose(0, 1); }), rows] {
    return scaled().permute({2, 3, 0, 1}).reshape(rows);
  };
  const Tensor bias = tail.bias();
  const PackedConv2d layer(read, rows, bias.defined() ? bias.repeat(taps) : bias, {.epilogue = tail.epilogue});
  graph.fuse(tail.pattern, node, "FusedUpsampling", {node.inputs[0]},
             FusedUpsampling{layer, windows, shape, graph.options().device});
}

}  // namespace

void fuse_conv(Rewriter& graph, Node& node) {
  const std::optional<Constant> weight = graph.layer_weight(node.inputs[1]);
  const size_t rank = weight ? weight->shape.size() : 0;
  if (rank != 3 && rank != 4) return;
  Setup setup = graph.attributes(node);
  const Windows windows(setup);
  const int64_t groups = setup.integer("group", 1);
  if (groups < 1 || weight->shape[0] % groups != 0) return;
  for (const char* list : {"strides", "dilations"}) {
    if (setup.has(list) && setup.integers(list).size() != rank - 2) return;
  }
  std::optional<Tail> tail = tail_of(graph, node, weight->shape[0], rank);
  if (!tail) return;
  tail->take_epilogue();
  if (tail->pattern.least_rank > rank) return;

  ValueId x = node.inputs[0];
  Node* pad = graph.only_reader(x) == &node ? graph.producer(x, "Pad") : nullptr;
  const std::optional<Margins> zeros = pad != nullptr ? zeros_of(graph, *pad, rank) : std::nullopt;
  if (zeros) {
    tail->pattern.nodes.insert(pad);
    x = pad->inputs[0];
  }

  const Shape shape = with_rows(weight->shape, rank);
  const PackedConv2d layer(tail->reader([read = weight->read, shape] { return read().reshape(shape); }), shape,
                           tail->bias(),
                           {with_rows(windows.strides(rank - 2), rank), with_rows(windows.dilations(rank - 2), rank),
                            groups, tail->epilogue, graph.options().winograd});
  graph.fuse(tail->pattern, node, "FusedConv", {x, tail->residual},
             FusedConv{layer, windows, weight->shape, groups, zeros.value_or(Margins()), graph.options().device});
}

void fuse_conv_transpose(Rewriter& graph, Node& node) {
  const std::optional<Constant> weight = graph.layer_weight(node.inputs[1]);
  const int64_t groups = graph.attributes(node).integer("group", 1);
  if (!weight || weight->shape.size() < 3 || groups < 1 || weight->shape[0] % groups != 0) return;
  const Shape& shape = weight->shape;  // [in, out / groups, ...]
  const std::optional<Tail> tail = tail_of(graph, node, shape[1] * groups, shape.size());
  if (!tail) return;
  Setup setup = graph.attributes(node);
  if (groups == 1 && shape.size() == 4 && setup.integers("strides") == shape.slice(2).vec() &&
      std::ranges::all_of(setup.integers("dilations"), [](int64_t step) { return step == 1; })) {
    return fuse_upsampling(graph, node, *tail, *weight, Windows(setup, Windows::kTransposed));
  }
  if (tail->pattern.nodes.size() == 1) return;
  const Tensor grouped = weight->read().reshape({groups, shape[0] / groups, shape[1], -1});
  const Tensor scaled = (grouped * tail->scale().view({groups, 1, shape[1], 1})).reshape(shape);
  const Tensor bias = tail->bias();
  Node folded = node;
  folded.inputs = {node.inputs[0], graph.add_weight(scaled), bias.defined() ? graph.add_weight(bias.cpu()) : kNoValue};
  graph.replace(tail->pattern, std::move(folded));
}

}  // namespace wick::onnx
