// Leaves: the tensors in which backward() leaves its results.
#include "runtime/autograd/graph.h"
#include "runtime/autograd/views.h"
#include "runtime/fail.h"
#include "wick/modes.h"
#include "wick/ops.h"

namespace wick {
namespace {

// A leaf's grad is a contiguous tensor of its own. Later gradients are added in place, so handles to it stay valid.
void add_to_grad(TensorImpl& leaf, Tensor gradient) {
  if (gradient.sizes() != leaf.layout.sizes) {
    fail("backward", "a leaf changed its shape from ", gradient.sizes(), " to ", leaf.layout.sizes, " after its use");
  }
  gradient = gradient.to(leaf.dtype);
  if (!leaf.grad.defined()) {
    leaf.grad = is_exclusive(gradient) ? as_new_tensor(gradient) : gradient.clone();
  } else if (is_grad_enabled()) {
    leaf.grad = leaf.grad + gradient;
  } else {
    leaf.grad.add_(gradient);
  }
}

// The leaf owns this node, so the node must not own the leaf.
Edge make_leaf_edge(TensorImpl& leaf) {
  auto node = make_node("leaf", {}, [weak = leaf.weak_from_this()](const Node& /*node*/, Grads& d_outputs) {
    const std::shared_ptr<TensorImpl> alive = weak.lock();
    if (alive && alive->edge.node && alive->edge.node->is_leaf) add_to_grad(*alive, std::move(d_outputs[0]));
    return Grads();
  });
  node->is_leaf = true;
  return {std::move(node)};
}

}  // namespace

bool Tensor::requires_grad() const { return gradient_edge(*this).node != nullptr; }

bool Tensor::is_leaf() const { return !requires_grad() || impl_->edge.node->is_leaf; }

const Tensor& Tensor::requires_grad_(bool requires_grad) const {
  if (requires_grad == this->requires_grad()) return *this;
  if (!is_leaf()) fail("requires_grad_", "only a leaf can stop requiring a gradient; use detach()");
  if (!is_floating_point()) fail("requires_grad_", "only floating-point tensors have gradients, not ", dtype());
  impl_->edge = requires_grad ? make_leaf_edge(*impl_) : Edge();
  impl_->base = {};  // a leaf's history starts with itself
  impl_->untracked_view = false;
  return *this;
}

const Tensor& Tensor::grad() const { return impl().grad; }

Tensor& Tensor::mutable_grad() const { return impl().grad; }

Tensor Tensor::detach() const { return make_tensor(impl()); }

void Tensor::set_data(const Tensor& other) const {
  if (!is_leaf()) fail("set_data", "only a leaf can take other data");
  if (requires_grad() && !other.is_floating_point()) {
    fail("set_data", "a tensor that requires a gradient cannot hold ", other.dtype());
  }
  static_cast<TensorData&>(*impl_) = other.impl();
  impl_->base = {};
}

}  // namespace wick
