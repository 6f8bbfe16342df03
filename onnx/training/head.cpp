// Follows the first output back to the last layer with weights, and gives that another number of outputs.
#include "onnx/training/head.h"

#include <algorithm>

#include "onnx/node_type.h"
#include "onnx/operator.h"
#include "runtime/fail.h"
#include "runtime/quote.h"
#include "wick/factories.h"
#include "wick/ops.h"

namespace wick::onnx {
namespace {

// Small enough to leave the backbone alone at first. Zeros would get no gradient through SqueezeNet's last Relu.
constexpr double kNewHeadDeviation = 0.01;

struct Head {
  Node* product = nullptr;
  std::vector<Node*> tail;  // the nodes after it, the last first
};

bool is_convolution(const Node& node) { return is_one_of(node, {"Conv", "ConvTranspose"}); }

bool transposes(const Head& head) {
  return std::ranges::any_of(head.tail, [](const Node* node) { return node->type == "Transpose"; });
}

// The nodes that lead to the first output and keep its classes apart, and the one before them, if there is one.
Head trace(Editor& editor) {
  Graph& graph = editor.program().graph;
  if (graph.outputs.empty()) fail("tune", "the model has no output");
  Head head;
  ValueId id = graph.outputs[0];
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (std::ranges::count(node->outputs, id) == 0) continue;
    const bool is_bias = node->type == "Add" &&
                         (editor.weight(node->inputs[0]) != nullptr) != (editor.weight(node->inputs[1]) != nullptr);
    const bool passes =
        is_one_of(*node, {"Identity",    "Cast",          "Dropout",    "Softmax", "LogSoftmax", "Sigmoid",
                          "Tanh",        "Relu",          "Flatten",    "Squeeze", "Reshape",    "GlobalAveragePool",
                          "AveragePool", "GlobalMaxPool", "ReduceMean", "Resize",  "Upsample",   "Transpose",
                          "Unsqueeze",   "Gather",        "GatherND",   "Slice"});
    if (node->outputs[0] != id || (!is_bias && !passes)) {
      head.product = &*node;
      break;
    }
    head.tail.push_back(&*node);
    id = node->inputs[is_bias && editor.weight(node->inputs[0]) != nullptr ? 1 : 0];
  }
  return head;
}

ValueId separate(Editor& editor, Node& node, size_t input) {
  const ValueId id = editor.separate(node.inputs[input], {{&node, input}});
  if (id == kNoValue) fail("tune", "the head's ", describe(node), " lies in a function, and shares a constant");
  return id;
}

// Gives a weight new values of another shape.
void renew(Editor& editor, ValueId id, const Tensor& values) {
  const std::string name = editor.program().values[id].name;
  editor.edits().shapes[name] = spec_of(name, {editor.weight(id)->dtype(), values.sizes()});
  editor.learn(id, values);
}

void learn_bias(Editor& editor, Node& node, size_t input, int64_t old, int64_t classes, size_t trailing_axes) {
  const Weight* bias = editor.weight(node.inputs[input]);
  if (classes == 0) {
    if (bias != nullptr) editor.learn(separate(editor, node, input));
    return;
  }
  if (bias == nullptr || bias->shape().numel() != old || bias->shape().size() <= trailing_axes) {
    fail("tune", "the head cannot be replaced, as its ", describe(node),
         " adds no constant with a number for each class");
  }
  Shape shape = bias->shape();
  shape[shape.size() - 1 - trailing_axes] = classes;
  renew(editor, separate(editor, node, input), zeros(shape));
}

// Sizes that still had the old number of classes would have the node interpolate between the new ones.
void resize_channels(Editor& editor, Node& resize, int64_t old, int64_t classes) {
  if (resize.inputs.size() < 4 || resize.inputs[3] == kNoValue || resize.attributes.contains("axes")) return;
  if (const Weight* given = editor.weight(resize.inputs[3])) {
    std::vector<int64_t> sizes = given->read().to_vector<int64_t>();
    if (sizes.size() > 1 && sizes[1] == old) sizes[1] = classes;
    return editor.replace(separate(editor, resize, 3), tensor(sizes));
  }
  const auto measures_input = [&](const Node& node) {
    return node.type == "Shape" && node.inputs[0] == resize.inputs[0];
  };
  if (std::ranges::none_of(editor.program().graph.nodes, measures_input)) {
    fail("tune", "the head cannot be replaced, as its ", describe(resize), " has the number of classes built in");
  }
}

void resize_tail(Editor& editor, const Head& head, int64_t old, int64_t classes) {
  Program& program = editor.program();
  std::vector<Node*> nodes = head.tail;
  nodes.push_back(head.product);
  for (Node* node : nodes) {
    const ValueId id = node->outputs[0];
    if (editor.reads(id).size() != 1) {
      fail("tune", "the head cannot be replaced, as more than the first output depends on its ", describe(*node));
    }
    editor.edits().shapes[program.values[id].name].reset();
    if (node->type == "Resize") resize_channels(editor, *node, old, classes);
    const Weight* target = node->type == "Reshape" ? editor.weight(node->inputs[1]) : nullptr;
    if (target == nullptr || target->dtype() != kInt64) continue;
    std::vector<int64_t> sizes = target->read().to_vector<int64_t>();
    const auto size = std::find(sizes.rbegin(), sizes.rend(), old);
    if (size == sizes.rend()) continue;
    *size = classes;
    editor.replace(separate(editor, *node, 1), tensor(sizes));
  }
  TensorSpec& output = program.outputs[0];
  if (output.shape && !output.shape->empty()) {
    std::vector<Dimension>& sizes = *output.shape;
    const bool is_second = is_convolution(*head.product) && sizes.size() > 1;
    const bool is_moved = transposes(head) && std::ranges::count(sizes, old, &Dimension::size) == 1;
    Dimension& usual = is_moved    ? *std::ranges::find(sizes, old, &Dimension::size)
                       : is_second ? sizes[1]
                                   : sizes.back();
    if (usual.size == old) {
      usual.size = classes;
    } else if (usual.size >= 0 || old == 1) {
      fail("tune", "the head cannot be replaced, as the output ", to_string(output), " has no axis for its ", old,
           " classes");
    }
  }
  editor.edits().shapes[output.name] = output;
}

}  // namespace

bool has_outputs_first(const Editor& editor, const Node& product) {
  return product.type == "Conv" ||
         (product.type == "Gemm" && Setup(editor.program(), product).integer("transB", 0) != 0);
}

bool is_dense(const Editor& editor, const Node& node) {
  if (!is_one_of(node, {"MatMul", "Gemm", "Conv"}) || node.outputs.empty()) return false;
  const Weight* weight = editor.weight(node.inputs[1]);
  if (weight == nullptr || !is_floating_point(weight->dtype()) || weight->shape().numel() == 0) return false;
  return node.type == "Conv" ? weight->shape().size() > 2 && Setup(editor.program(), node).integer("group", 1) == 1
                             : weight->shape().size() == 2;
}

Logits find_logits(Editor& editor) {
  const Head head = trace(editor);
  Logits logits{editor.program().graph.outputs[0]};
  for (const Node* node : head.tail) {
    // Before opset 13, the axis and all after it count as one.
    if (is_one_of(*node, {"Softmax", "LogSoftmax"}))
      return {node->inputs[0], Setup(editor.program(), *node).integer("axis", node->opset < 13 ? 1 : -1)};
    if (node->type == "Sigmoid") logits.value = node->inputs[0];
    if (node->type != "Identity") break;
  }
  if (head.product != nullptr && is_one_of(*head.product, {"MatMul", "Gemm"}) && !transposes(head)) logits.axis = -1;
  return logits;
}

void learn_head(Editor& editor, int64_t classes) {
  const Head head = trace(editor);
  const auto is_head = [&](Node node) {
    if (node.type == "ConvTranspose") node.type = "Conv";  // but for the order of its weight's axes
    return is_dense(editor, node);
  };
  if (head.product == nullptr || !is_head(*head.product)) {
    fail("tune", "the model has no head, which is a last MatMul, Gemm or convolution with a float weight",
         head.product == nullptr ? "" : ": its first output comes from the " + describe(*head.product));
  }
  Node& product = *head.product;
  Shape shape = editor.weight(product.inputs[1])->shape();
  const size_t axis = has_outputs_first(editor, product) ? 0 : 1;
  const int64_t old = shape[axis];
  if (product.inputs.size() > 2) learn_bias(editor, product, 2, old, classes, 0);
  for (Node* node : head.tail) {
    if (node->type != "Add") continue;
    const bool is_pooled = node != head.tail.back() || !is_convolution(product);
    const size_t input = editor.weight(node->inputs[0]) != nullptr ? 0 : 1;
    learn_bias(editor, *node, input, old, classes, is_pooled ? 0 : shape.size() - 2);
  }
  if (classes == 0) return editor.learn(separate(editor, product, 1));
  resize_tail(editor, head, old, classes);
  shape[axis] = classes;
  renew(editor, separate(editor, product, 1), randn(shape) * kNewHeadDeviation);
}

}  // namespace wick::onnx
