// A tensor's side of autograd: leaves, the grads in which backward() leaves its results, and hooks.
#include <utility>

#include "runtime/autograd/graph.h"
#include "runtime/autograd/views.h"
#include "runtime/fail.h"
#include "runtime/watch.h"
#include "wick/modes.h"
#include "wick/ops.h"

namespace wick {
namespace {

// The leaf owns this node, so the node must not own the leaf.
Edge make_leaf_edge(TensorImpl& leaf) {
  auto node = make_node("leaf", {}, [weak = leaf.weak_from_this()](const Node& self, Grads& d_outputs) {
    const std::shared_ptr<TensorImpl> alive = weak.lock();
    if (!alive || !alive->edge.node || !alive->edge.node->is_leaf) return Grads();
    add_to_grad(*alive, std::move(d_outputs[0]));
    if (anomaly_hooks != nullptr) anomaly_hooks->sum(self, alive->grad);
    if (alive->after_adding) alive->after_adding();
    return Grads();
  });
  node->is_leaf = true;
  return {std::move(node)};
}

void drop_edge(TensorImpl& tensor) {
  const Edge edge = std::exchange(tensor.edge, {});
  if (edge.node && edge.node->is_leaf && !edge.node->hooks.empty()) tensor.frozen_leaf = edge.node;
}

}  // namespace

// A grad is a contiguous tensor of its own. Later gradients are added in place, so handles to it stay valid.
void add_to_grad(TensorImpl& tensor, Tensor gradient) {
  if (gradient.sizes() != tensor.layout.sizes) {
    fail("backward", "a tensor changed its shape from ", gradient.sizes(), " to ", tensor.layout.sizes,
         " after its use");
  }
  gradient = gradient.to(TensorOptions(tensor.dtype).device(tensor.storage->device));
  if (!tensor.grad.defined()) {
    const bool usable = is_exclusive(gradient) && gradient.is_contiguous();
    tensor.grad = usable ? as_new_tensor(gradient) : gradient.clone(MemoryFormat::Contiguous);
  } else if (is_grad_enabled() || tensor.grad.is_sparse()) {
    tensor.grad = tensor.grad + gradient;
  } else {
    tensor.grad.add_(gradient);
  }
}

bool Tensor::requires_grad() const { return gradient_edge(*this).node != nullptr; }

bool Tensor::is_leaf() const { return !requires_grad() || impl_->edge.node->is_leaf; }

const Tensor& Tensor::requires_grad_(bool requires_grad) const {
  if (requires_grad == this->requires_grad()) return *this;
  if (!is_leaf()) fail("requires_grad_", "only a leaf can stop requiring a gradient; use detach()");
  if (!is_floating_point()) fail("requires_grad_", "only floating-point tensors have gradients, not ", dtype());
  if (!requires_grad) {
    drop_edge(*impl_);
  } else {
    impl_->edge = impl_->frozen_leaf ? Edge{std::move(impl_->frozen_leaf)} : make_leaf_edge(*impl_);
  }
  impl_->base = {};  // a leaf's history starts with itself
  impl_->untracked_view = false;
  return *this;
}

const Tensor& Tensor::grad() const { return impl().grad; }

Tensor& Tensor::mutable_grad() const { return impl().grad; }

void Tensor::retain_grad() const {
  if (!requires_grad()) fail("retain_grad", "the tensor requires no gradient");
  if (is_leaf() || std::exchange(impl_->retains_grad, true)) return;
  set_edge(*impl_, impl_->edge);
}

size_t Tensor::add_hook(std::function<Tensor(const Tensor&)> hook) const {
  if (!requires_grad()) fail("register_hook", "the tensor requires no gradient");
  std::vector<Node::Hook>& hooks = impl_->edge.node->hooks;
  hooks.push_back({impl_->edge.output, std::move(hook)});
  return hooks.size() - 1;
}

void Tensor::remove_hook(size_t number) const {
  const Edge edge = requires_grad() ? impl_->edge : Edge{impl_->frozen_leaf};
  if (!edge.node || number >= edge.node->hooks.size() || edge.node->hooks[number].output != edge.output) {
    fail("remove_hook", "the tensor has no hook ", number);
  }
  edge.node->hooks[number].function = nullptr;
}

Tensor Tensor::detach() const { return make_tensor(impl()); }

const Tensor& Tensor::detach_() const {
  if (impl().base.defined()) mark_untracked(*this, *this);  // its base's history would miss a write to it
  drop_edge(*impl_);
  impl_->base = {};
  impl_->retains_grad = false;
  return *this;
}

std::shared_ptr<const GradFunction> Tensor::grad_fn() const {
  return is_leaf() ? nullptr : std::make_shared<const GradFunction>(impl_->edge.node->name);
}

void Tensor::set_data(const Tensor& other) const {
  if (!is_leaf()) fail("set_data", "only a leaf can take other data");
  if (requires_grad() && !other.is_floating_point()) {
    fail("set_data", "a tensor that requires a gradient cannot hold ", other.dtype());
  }
  static_cast<TensorData&>(*impl_) = other.impl();
  impl_->untracked_view = false;
  impl_->base = {};
}

}  // namespace wick
