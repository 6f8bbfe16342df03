// softmax(scale * a * b + mask) * v becomes fused attention, which never stores the scores.
#include "wick/attention.h"

#include <cmath>

#include "onnx/fusions/fusions.h"
#include "onnx/plan/rewriter.h"

namespace wick::onnx {
namespace {

enum class Mask : uint8_t { kNone, kAdded, kShows, kHides };

struct FusedAttention {
  int64_t axis = -1;  // of the softmax
  double scale = 1;
  Mask mask = Mask::kNone;
  bool blind_gives_zeros = false;  // for a query that sees no key, where a plain softmax gives NaN
  size_t least_rank = 0;

  Tensor bias_of(const Tensor& given) const {
    const double hidden = -HUGE_VAL;
    const Tensor bias = mask == Mask::kAdded   ? given
                        : mask == Mask::kShows ? where(given, 0.0, hidden)
                                               : where(given, hidden, 0.0);
    if (blind_gives_zeros) return bias;
    // 0 times a row's largest entry is NaN just where the softmax is.
    return add(bias, (bias.dim() == 0 ? bias : amax(bias, -1, true)) * 0);
  }

  Tensor operator()(Call& c) const {
    const Tensor q = c[0];
    const Tensor keys_in_columns = c[1];
    const Tensor v = c[2];
    const int64_t rank = q.dim();
    if (rank < 3 || q.sizes().size() < least_rank || (axis != -1 && axis != rank - 1)) return {};
    for (const Tensor& x : {q, keys_in_columns, v}) {
      if (x.dtype() != kFloat32 || x.dim() != rank || x.numel() == 0) return {};
      if (x.sizes().slice(0, rank - 2) != q.sizes().slice(0, rank - 2)) return {};
    }
    const Tensor k = keys_in_columns.transpose(-1, -2);
    if (k.size(-1) != q.size(-1) || k.size(-2) != v.size(-2)) return {};
    if (mask == Mask::kNone) return attention(q, k, v, {.scale = scale});
    Shape scores = q.sizes();
    scores.back() = k.size(-2);
    if (c[3].dtype() != (mask == Mask::kAdded ? kFloat32 : kBool) || !expands_to(c[3].sizes(), scores)) return {};
    return attention(q, k, v, {.mask = bias_of(c[3]), .scale = scale});
  }
};

// Goes back from a value over the nodes that scale it by a number or add 0, and gives what they start from.
ValueId before_scales(const Rewriter& graph, ValueId id, Pattern& pattern, double& scale) {
  for (int step = 0; step < 4 && graph.only_reader(id) != nullptr; ++step) {
    Node* node = graph.producer(id);
    if (node == nullptr || (node->type != "Mul" && node->type != "Div" && node->type != "Add")) break;
    const size_t side = node->type != "Div" && graph.constant(node->inputs[0]) ? 0 : 1;
    const double number = graph.number(node->inputs[side], pattern).value_or(NAN);
    if (node->type == "Add" ? number != 0 : !std::isnormal(static_cast<float>(number))) break;
    scale *= node->type == "Mul" ? number : node->type == "Div" ? 1 / number : 1;
    pattern.nodes.insert(node);
    id = node->inputs[1 - side];
  }
  return id;
}

// The product that `scores` is a multiple of. If there is one, it and the scales join the pattern.
const Node* take_product(const Rewriter& graph, ValueId scores, Pattern& pattern, double& scale) {
  Pattern grown = pattern;
  double factor = 1;
  Node* product = graph.producer(before_scales(graph, scores, grown, factor), "MatMul");
  if (product == nullptr) return nullptr;
  pattern = grown;
  pattern.nodes.insert(product);
  scale = factor;
  return product;
}

// PyTorch's exporters write Where(IsNaN(p), 0, p) after the softmax of an attention that has a mask.
bool take_nan_guard(const Rewriter& graph, Pattern& pattern) {
  const ValueId p = pattern.result();
  const std::set<Node*>& readers = graph.readers(p);
  if (readers.size() != 2) return false;
  const Node& test = **readers.begin();
  const Node& choice = **readers.rbegin();
  if (test.type != "IsNaN" || choice.type != "Where" || test.outputs != std::vector{choice.inputs[0]}) return false;
  if (choice.inputs[2] != p || choice.outputs.size() != 1 || graph.number(choice.inputs[1], pattern) != 0.0)
    return false;
  pattern.nodes.insert(readers.begin(), readers.end());
  return true;
}

}  // namespace

void fuse_attention(Rewriter& graph, Node& node) {
  Pattern pattern{{&node}};
  FusedAttention fused{.axis = graph.attributes(node).integer("axis", node.opset < 13 ? 1 : -1)};
  fused.blind_gives_zeros = take_nan_guard(graph, pattern);
  Node* mix = graph.only_reader(pattern.result(), "MatMul");
  if (mix == nullptr || mix->inputs[0] != pattern.result() || mix->inputs[1] == pattern.result()) return;
  pattern.nodes.insert(mix);

  const Node* product = take_product(graph, node.inputs[0], pattern, fused.scale);
  ValueId mask = kNoValue;
  Node* add = graph.producer(node.inputs[0], "Add");
  Node* choice = graph.producer(node.inputs[0], "Where");
  for (size_t side = 0; side < 2 && product == nullptr; ++side) {
    if (add != nullptr) {
      product = take_product(graph, add->inputs[side], pattern, fused.scale);
      mask = add->inputs[1 - side];
      fused.mask = Mask::kAdded;
    } else if (choice != nullptr && graph.number(choice->inputs[2 - side], pattern) == -HUGE_VAL) {
      product = take_product(graph, choice->inputs[1 + side], pattern, fused.scale);
      mask = choice->inputs[0];
      fused.mask = side == 0 ? Mask::kShows : Mask::kHides;
    }
  }
  if (product == nullptr) return;
  if (mask != kNoValue) pattern.nodes.insert(add != nullptr ? add : choice);

  const ValueId q = before_scales(graph, product->inputs[0], pattern, fused.scale);
  const ValueId k = before_scales(graph, product->inputs[1], pattern, fused.scale);
  const std::vector<ValueId> inputs = {q, k, mix->inputs[1], mask};
  for (const ValueId id : inputs) {
    if (pattern.nodes.contains(graph.producer(id))) return;
  }
  if (!graph.is_closed(pattern) || !std::isnormal(static_cast<float>(fused.scale))) return;
  fused.least_rank = pattern.least_rank;
  graph.fuse(pattern, node, "FusedAttention", inputs, fused);
}

}  // namespace wick::onnx
