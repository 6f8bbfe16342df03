// backward() and grad(): walk the graph from the outputs down, running each node once all its gradients have arrived.
#include <algorithm>
#include <queue>
#include <unordered_map>

#include "runtime/autograd/graph.h"
#include "runtime/fail.h"
#include "runtime/watch.h"
#include "wick/autograd.h"
#include "wick/modes.h"
#include "wick/ops.h"
#include "wick/profiler.h"

namespace wick {
namespace {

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
  return gradient.to(TensorOptions(input.dtype).device(input.device));
}

// Adds what `node` has given for an input to that input's total.
void deliver(const Node& node, const Node::Input& input, Tensor gradient, Tensor& total) {
  {
    const AnomaliesUnseen unseen;  // or the blame would go to ops that the user never called
    Tensor fitted = fit_to_input(std::move(gradient), input);
    accumulate(total, std::move(fitted));
  }
  if (anomaly_hooks != nullptr) anomaly_hooks->sum(node, total);
}

// Leaves go first, and then the latest op: the reverse of the forward pass, which frees memory soonest.
bool runs_after(const std::shared_ptr<Node>& a, const std::shared_ptr<Node>& b) {
  return std::pair(a->is_leaf, a->sequence) < std::pair(b->is_leaf, b->sequence);
}

void run_hooks(const Node& node, Grads& d_outputs) {
  // By index and by value, since a hook may add or remove hooks.
  for (size_t i = 0; i < node.hooks.size(); ++i) {
    const Node::Hook hook = node.hooks[i];
    Tensor& gradient = d_outputs[hook.output];
    if (!hook.function || !gradient.defined()) continue;
    const Tensor other = hook.function(gradient);
    if (!other.defined()) continue;
    if (other.sizes() != gradient.sizes() || other.dtype() != gradient.dtype()) {
      fail("backward", "a hook turned a ", gradient.dtype(), " gradient ", gradient.sizes(), " into ", other.dtype(),
           " ", other.sizes());
    }
    gradient = other;
  }
}

void fill_retained_grads(const Node& node, const Grads& d_outputs) {
  for (const std::weak_ptr<TensorImpl>& retainer : node.retainers) {
    const std::shared_ptr<TensorImpl> tensor = retainer.lock();
    if (!tensor || tensor->edge.node.get() != &node || !d_outputs[tensor->edge.output].defined()) continue;
    add_to_grad(*tensor, d_outputs[tensor->edge.output]);
  }
}

// One pass over the graph below a root. With targets it collects their gradients, and skips every node that leads to
// none of them. Without, it runs all nodes, and so fills the leaves' grads.
class Walk {
 public:
  Walk(std::shared_ptr<Node> root, const std::vector<Edge>& targets) : root_(std::move(root)), fills_(targets.empty()) {
    for (const Edge& target : targets) states_[target.node.get()].is_target = true;
    for (const Node* node : nodes_in_order()) {
      State& state = states_[node];
      const std::vector<bool> needed = needed_inputs(*node);
      state.runs = fills_ || std::find(needed.begin(), needed.end(), true) != needed.end();
      if (state.runs && !node->backward) {
        fail("backward", "an earlier pass freed what the gradient of ", node->name,
             " needs; pass retain_graph to that call, or detach() what is carried over");
      }
      for (size_t i = 0; i < needed.size(); ++i) {
        if (needed[i]) ++states_[node->inputs[i].edge.node.get()].consumers;
      }
    }
  }

  // Whether the root depends on the target's node.
  bool reaches(const Edge& target) { return states_[target.node.get()].consumers > 0; }

  void run(bool retain) {
    std::priority_queue ready(runs_after, std::vector{root_});
    while (!ready.empty()) {
      const std::shared_ptr<Node> node = ready.top();
      ready.pop();
      const std::vector<bool> needed = needed_inputs(*node);
      Grads d_inputs = run_one(node, needed, retain);
      d_inputs.resize(needed.size());
      for (size_t i = 0; i < needed.size(); ++i) {
        if (!needed[i]) continue;
        const Node::Input& input = node->inputs[i];
        State& next = states_[input.edge.node.get()];
        if (d_inputs[i].defined()) deliver(*node, input, std::move(d_inputs[i]), next.d_outputs[input.edge.output]);
        if (--next.consumers == 0) ready.push(input.edge.node);
      }
    }
  }

  // After run(): a target's gradient, or an undefined tensor.
  Tensor gradient_of(const Edge& target) {
    const Grads& gradients = states_[target.node.get()].d_outputs;
    return gradients.empty() ? Tensor() : gradients[target.output];
  }

 private:
  struct State {
    bool is_target = false;
    bool runs = false;
    int64_t consumers = 0;  // that have yet to run
    Grads d_outputs;        // what they have given so far
  };

  // Every node below the root, each after its inputs.
  std::vector<const Node*> nodes_in_order() {
    std::vector<const Node*> nodes;
    const auto visit = [&](const Node* node) {
      if (node == nullptr || !states_[node].d_outputs.empty()) return;
      states_[node].d_outputs.resize(node->outputs);
      nodes.push_back(node);
    };
    visit(root_.get());
    for (size_t done = 0; done < nodes.size();) {
      for (const Node::Input& input : nodes[done++]->inputs) visit(input.edge.node.get());
    }
    std::sort(nodes.begin(), nodes.end(), [](const Node* a, const Node* b) { return a->sequence < b->sequence; });
    return nodes;
  }

  std::vector<bool> needed_inputs(const Node& node) {
    std::vector<bool> needed;
    for (const Node::Input& input : node.inputs) {
      const Node* next = input.edge.node.get();
      needed.push_back(next != nullptr && (states_[next].runs || states_[next].is_target));
    }
    return needed;
  }

  Grads run_one(const std::shared_ptr<Node>& node, const std::vector<bool>& needed, bool retain) {
    State& state = states_[node.get()];
    Grads d_outputs = std::move(state.d_outputs);
    run_hooks(*node, d_outputs);
    if (fills_) fill_retained_grads(*node, d_outputs);
    if (state.is_target) state.d_outputs = d_outputs;
    const bool reached =
        node == root_ || std::any_of(d_outputs.begin(), d_outputs.end(), std::mem_fn(&Tensor::defined));
    return state.runs && reached ? run_node(node, d_outputs, needed, retain) : Grads();
  }

  std::shared_ptr<Node> root_;
  bool fills_;
  std::unordered_map<const Node*, State> states_;
};

// A node above all outputs, which hands each its first gradient.
std::shared_ptr<Node> make_root(const char* where, const std::vector<Tensor>& outputs, Grads gradients) {
  if (outputs.empty()) fail(where, "there is no output");
  if (gradients.empty()) gradients.resize(outputs.size());
  if (gradients.size() != outputs.size()) fail(where, outputs.size(), " outputs have ", gradients.size(), " gradients");
  for (size_t i = 0; i < outputs.size(); ++i) {
    const Tensor& y = outputs[i];
    if (!y.requires_grad()) fail(where, "the tensor depends on nothing that requires a gradient");
    if (!gradients[i].defined()) {
      if (y.numel() != 1) fail(where, "a tensor of shape ", y.sizes(), " needs a gradient argument");
      gradients[i] = ones_like(y);
    }
    if (gradients[i].device() != y.device()) {
      fail(where, "the tensor is on ", y.device(), ", but its gradient on ", gradients[i].device());
    }
    if (gradients[i].sizes() != y.sizes()) {
      fail(where, "the shapes of the tensor and its gradient differ: ", y.sizes(), " and ", gradients[i].sizes());
    }
  }
  return make_node(where, outputs, [gradients](const Node& /*node*/, Grads& /*none*/) { return gradients; });
}

// The modes of a pass. Autocast is off, so that each gradient follows the dtypes of its forward op.
struct PassModes {
  explicit PassModes(bool create_graph) : recording(create_graph) {}
  AutoGradMode recording;
  AutocastGuard no_autocast{kFloat32};
  ProfileSpan span{"backward"};
};

// What after_backward() has been given during a thread's outermost pass.
struct Callbacks {
  Callbacks() { current = current != nullptr ? current : this; }
  ~Callbacks() {
    if (current == this) current = nullptr;
    for (const auto& callback : waiting) callback(false);
  }
  Callbacks(const Callbacks&) = delete;
  Callbacks& operator=(const Callbacks&) = delete;

  void succeed() {
    while (!waiting.empty()) {
      const std::function<void(bool)> callback = std::move(waiting.front());
      waiting.erase(waiting.begin());
      callback(true);
    }
  }

  static inline thread_local Callbacks* current = nullptr;
  std::vector<std::function<void(bool)>> waiting;
};

}  // namespace

void after_backward(std::function<void(bool)> callback) { Callbacks::current->waiting.push_back(std::move(callback)); }

void autograd::backward(const std::vector<Tensor>& outputs, const std::vector<Tensor>& grad_outputs,
                        std::optional<bool> retain_graph, bool create_graph) {
  const PassModes modes(create_graph);
  Callbacks callbacks;
  Walk(make_root("backward", outputs, grad_outputs), {}).run(retain_graph.value_or(create_graph));
  callbacks.succeed();
}

void Tensor::backward(const Tensor& gradient, std::optional<bool> retain_graph, bool create_graph) const {
  autograd::backward({*this}, {gradient}, retain_graph, create_graph);
}

std::vector<Tensor> autograd::grad(const std::vector<Tensor>& outputs, const std::vector<Tensor>& inputs,
                                   const std::vector<Tensor>& grad_outputs, std::optional<bool> retain_graph,
                                   bool create_graph, bool allow_unused) {
  if (inputs.empty()) fail("grad", "there is no input");
  std::vector<Edge> targets;
  for (const Tensor& x : inputs) {
    if (!x.requires_grad()) fail("grad", "input ", targets.size(), " requires no gradient");
    targets.push_back(gradient_edge(x));
  }
  const auto check_used = [&](size_t i, bool used) {
    if (!used && !allow_unused) fail("grad", "the outputs do not depend on input ", i, "; pass allow_unused");
  };

  const PassModes modes(create_graph);
  Walk walk(make_root("grad", outputs, grad_outputs), targets);
  for (size_t i = 0; i < targets.size(); ++i) check_used(i, walk.reaches(targets[i]));  // before anything is freed
  walk.run(retain_graph.value_or(create_graph));
  Grads results;
  for (size_t i = 0; i < targets.size(); ++i)
    check_used(i, results.emplace_back(walk.gradient_of(targets[i])).defined());
  return results;
}

}  // namespace wick
