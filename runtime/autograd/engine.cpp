// backward(): walks the graph from the loss to the leaves, running each node once all its gradients have arrived.
#include <algorithm>
#include <queue>
#include <unordered_map>

#include "runtime/autograd/graph.h"
#include "runtime/fail.h"
#include "wick/modes.h"
#include "wick/ops.h"

namespace wick {
namespace {

// What a node still waits for, and what it has been given so far.
struct Pending {
  int64_t consumers = 0;
  Grads d_outputs;
};
using PendingNodes = std::unordered_map<const Node*, Pending>;

PendingNodes count_consumers(const Node& root) {
  PendingNodes pending;
  std::vector<const Node*> to_visit{&root};
  while (!to_visit.empty()) {
    const Node& node = *to_visit.back();
    to_visit.pop_back();
    if (!node.backward) {
      fail("backward", "an earlier backward() freed what the gradient of ", node.name,
           " needs; pass retain_graph to that call, or detach() what is carried over");
    }
    pending[&node].d_outputs.resize(node.outputs);
    for (const Node::Input& input : node.inputs) {
      const Node* next = input.edge.node.get();
      if (next != nullptr && pending[next].consumers++ == 0) to_visit.push_back(next);
    }
  }
  return pending;
}

// The gradient of a broadcast is a sum, and that of a cast is the cast back.
Tensor fit_to_input(Tensor gradient, const Node::Input& input) {
  if (gradient.sizes() != input.sizes) {
    const int64_t added = gradient.dim() - static_cast<int64_t>(input.sizes.size());
    Shape dims;
    for (int64_t d = 0; d < gradient.dim(); ++d) {
      if (d < added || input.sizes[d - added] != gradient.size(d)) dims.push_back(d);
    }
    gradient = sum(gradient.to(promote_types(gradient.dtype(), input.dtype)), dims, true).view(input.sizes);
  }
  return gradient.to(input.dtype);
}

// Leaves go first, and then the latest op: the reverse of the forward pass, which frees memory soonest.
bool runs_after(const std::shared_ptr<Node>& a, const std::shared_ptr<Node>& b) {
  return std::pair(a->is_leaf, a->sequence) < std::pair(b->is_leaf, b->sequence);
}

void run_backward(const Edge& root, const Tensor& gradient, bool retain) {
  PendingNodes pending = count_consumers(*root.node);
  pending[root.node.get()].d_outputs[root.output] = gradient;
  std::priority_queue ready(runs_after, std::vector{root.node});

  while (!ready.empty()) {
    const std::shared_ptr<Node> node = ready.top();
    ready.pop();
    Grads d_outputs = std::move(pending[node.get()].d_outputs);
    const bool reached = std::any_of(d_outputs.begin(), d_outputs.end(), [](const Tensor& g) { return g.defined(); });
    Grads d_inputs = reached ? run_node(node, d_outputs, retain) : Grads();
    d_outputs.clear();
    d_inputs.resize(node->inputs.size());

    for (size_t i = 0; i < d_inputs.size(); ++i) {
      const Node::Input& input = node->inputs[i];
      if (!node->needs(i)) continue;
      Pending& next = pending[input.edge.node.get()];
      if (d_inputs[i].defined()) {
        Tensor fitted = fit_to_input(std::move(d_inputs[i]), input);
        accumulate(next.d_outputs[input.edge.output], std::move(fitted));
      }
      if (--next.consumers == 0) ready.push(input.edge.node);
    }
  }
}

}  // namespace

void Tensor::backward(const Tensor& gradient, std::optional<bool> retain_graph, bool create_graph) const {
  if (!requires_grad()) fail("backward", "the tensor depends on nothing that requires a gradient");
  if (!gradient.defined() && numel() != 1)
    fail("backward", "a tensor of shape ", sizes(), " needs a gradient argument");
  if (gradient.defined() && gradient.sizes() != sizes()) {
    fail("backward", "the shapes of the tensor and its gradient differ: ", sizes(), " and ", gradient.sizes());
  }
  const AutoGradMode recording(create_graph);
  const AutocastGuard no_autocast(kFloat32);  // each gradient follows the dtypes of its forward op
  run_backward(gradient_edge(*this), gradient.defined() ? gradient.to(options()) : ones_like(*this),
               retain_graph.value_or(create_graph));
}

}  // namespace wick
