// Records a user's pair of functions as one node.
#include <algorithm>

#include "runtime/autograd/views.h"
#include "runtime/ops/map.h"
#include "wick/autograd.h"

namespace wick::autograd {
namespace {

// The position of this very tensor in the list, or the list's size.
size_t position_of(const Tensor& tensor, const std::vector<Tensor>& list) {
  return std::find_if(list.begin(), list.end(), [&](const Tensor& x) { return x.is_same(tensor); }) - list.begin();
}

class ForwardContext final : public Context {
 public:
  ForwardContext(const std::string& name, const std::vector<Tensor>& inputs) : name_(name) {
    for (const Tensor& x : inputs) needed_.push_back(should_record({&x, 1}));
  }

  void save_for_backward(const std::vector<Tensor>& tensors) override { kept = tensors; }
  void mark_non_differentiable(const Tensor& output) override { constants.push_back(output); }
  std::vector<Tensor> saved_tensors() const override { fail(name_, "saved_tensors() is for the backward pass"); }
  bool needs_input_grad(size_t input) const override { return input < needed_.size() && needed_[input]; }

  std::vector<Tensor> kept;
  std::vector<Tensor> constants;

 private:
  const std::string& name_;
  std::vector<bool> needed_;
};

class BackwardContext final : public Context {
 public:
  BackwardContext(const Node& node, const std::vector<Saved>& saved) : node_(node) {
    for (const Saved& tensor : saved) tensors_.push_back(*tensor);
  }

  void save_for_backward(const std::vector<Tensor>& /*tensors*/) override { refuse("save_for_backward"); }
  void mark_non_differentiable(const Tensor& /*output*/) override { refuse("mark_non_differentiable"); }
  std::vector<Tensor> saved_tensors() const override { return tensors_; }
  bool needs_input_grad(size_t input) const override { return input < node_.inputs.size() && node_.needs(input); }

 private:
  void refuse(const char* method) const { fail(node_.name, method, "() is for the forward pass"); }

  const Node& node_;
  std::vector<Tensor> tensors_;
};

// The engine trusts that a gradient has the shape of its input, or one that the input broadcasts to.
void check_gradients(const Node& node, const Grads& gradients) {
  if (gradients.size() != node.inputs.size()) {
    fail(node.name, "backward returned ", gradients.size(), " gradients for ", node.inputs.size(), " inputs");
  }
  for (size_t i = 0; i < gradients.size(); ++i) {
    const Tensor& gradient = gradients[i];
    if (!node.needs(i) || !gradient.defined()) continue;
    const Op op(node.name.c_str(), gradient);
    op.check_floating(gradient);
    if (broadcast_shapes(op, gradient.sizes(), node.inputs[i].sizes) != gradient.sizes()) {
      op.fail("the gradient of input ", i, " has the shape ", gradient.sizes(), ", not ", node.inputs[i].sizes);
    }
  }
}

// Backward gets zeros for a result that nothing used.
Node::Backward wrap(Pass backward, std::vector<Saved> saved, const std::vector<Tensor>& results) {
  std::vector<std::pair<Shape, TensorOptions>> kinds;
  kinds.reserve(results.size());
  for (const Tensor& y : results) kinds.emplace_back(y.sizes(), y.options());
  return [backward = std::move(backward), saved = std::move(saved), kinds](const Node& node, Grads& d_outputs) {
    for (size_t i = 0; i < kinds.size(); ++i) {
      if (!d_outputs[i].defined()) d_outputs[i] = zeros(kinds[i].first, kinds[i].second);
    }
    BackwardContext context(node, saved);
    Grads gradients = backward(context, d_outputs);
    check_gradients(node, gradients);
    return gradients;
  };
}

std::vector<uint64_t> versions_of(const std::vector<Tensor>& tensors) {
  std::vector<uint64_t> versions;
  for (const Tensor& x : tensors) {
    if (should_record({&x, 1})) versions.push_back(x.impl().storage->version);
  }
  return versions;
}

}  // namespace

std::vector<Tensor> custom_op(const std::string& name, const std::vector<Tensor>& inputs, const Pass& forward,
                              Pass backward) {
  if (!forward || !backward) fail(name, "a custom op needs both a forward and a backward function");
  ForwardContext context(name, inputs);
  const std::vector<uint64_t> versions = versions_of(inputs);
  const std::vector<Tensor> results = [&] {
    const NoGradGuard no_grad;
    const AnomaliesUnseen unseen;  // as in a gradient function, only the end result counts
    return forward(context, inputs);
  }();
  if (versions_of(inputs) != versions) fail(name, "forward changed an input in place; change a clone() of it");

  // Each result gets a handle of its own, as forward may have returned an input.
  std::vector<Tensor> outputs;
  for (const Tensor& y : results) {
    if (!y.defined()) fail(name, "forward returned an undefined tensor");
    if (anomaly_hooks != nullptr) anomaly_hooks->forward(name, inputs, y);
    const auto shares = [&](const Tensor& x) { return x.defined() && x.impl().storage == y.impl().storage; };
    const auto shared = std::find_if(inputs.begin(), inputs.end(), shares);
    const auto earlier = std::find_if(outputs.begin(), outputs.end(), shares);
    const Tensor output = y.detach();
    if (shared != inputs.end()) {
      mark_untracked(output, *shared);
    } else if (earlier != outputs.end()) {
      mark_untracked(output, *earlier);
      mark_untracked(*earlier, output);
    }
    outputs.push_back(output);
  }
  if (outputs.empty() || !should_record(inputs)) return outputs;

  const auto differentiable = [&](const Tensor& y) {
    return y.is_floating_point() && position_of(y, context.constants) == context.constants.size();
  };
  std::vector<Saved> saved;
  for (const Tensor& x : context.kept) {
    const size_t result = position_of(x, results);
    const bool is_result = result < results.size() && position_of(x, inputs) == inputs.size() && differentiable(x);
    saved.push_back(is_result ? Saved::output(x, result) : Saved(x));
  }
  const auto node = make_node(name.c_str(), inputs, wrap(std::move(backward), std::move(saved), results));
  node->outputs = outputs.size();
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (differentiable(results[i])) outputs[i].impl().edge = {node, i};
  }
  return outputs;
}

}  // namespace wick::autograd
