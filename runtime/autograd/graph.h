// The autograd graph: one Node for each recorded op, with edges that point back to the ops that made its inputs.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/autograd/checkpoint.h"
#include "runtime/tensor_impl.h"

namespace wick {

// One gradient for each input or output of an op. An undefined one stands for zeros, or for "not needed".
using Grads = std::vector<Tensor>;

struct Node {
  // An input of the op. The engine brings its gradient to this shape, dtype and device, which undoes broadcasts and
  // copies.
  struct Input {
    Edge edge;
    Shape sizes;
    DType dtype = kFloat32;
    Device device;
  };
  // Maps the gradients of the outputs to those of the inputs.
  using Backward = std::function<Grads(const Node& node, Grads& d_outputs)>;

  // Sees the whole gradient of one output, and may return another to use in its place.
  struct Hook {
    size_t output = 0;
    std::function<Tensor(const Tensor&)> function;  // empty once removed
  };

  // For its backward function: whether the present pass wants this input's gradient.
  bool needs(size_t input) const;

  std::string name;
  std::vector<Input> inputs;
  size_t outputs = 1;
  Backward backward;      // empty once backward() has freed the tensors that it saved
  uint64_t sequence = 0;  // the order of creation
  bool is_leaf = false;   // whether it adds to a leaf's grad
  std::vector<Hook> hooks;
  std::vector<std::weak_ptr<TensorImpl>> retainers;  // outputs on which retain_grad() was called
  Node* next_to_die = nullptr;                       // see destroy() in graph.cpp
};

// A node whose inputs are these tensors, any of which may be undefined.
std::shared_ptr<Node> make_node(const char* name, std::span<const Tensor> inputs, Node::Backward backward);

// Whether an op on these tensors must be recorded: gradients are on, and one of them needs one.
bool should_record(std::span<const Tensor> inputs);

// The tensor's edge, brought up to date if it is a view whose base was changed in place.
const Edge& gradient_edge(const Tensor& tensor);

// Gives a tensor that is no leaf a new history.
void set_edge(TensorImpl& tensor, Edge edge);

// A tensor that a backward function keeps. Reading it fails if its values have been changed since.
class Saved {
 public:
  Saved() = default;
  // Saves an input with its edge, so that backward is differentiable too. With `needed` false it saves nothing.
  explicit Saved(const Tensor& tensor, bool needed = true);
  // Saves the op's own result. Its edge would lead back to this object in a cycle, so it is put on when read.
  static Saved output(const Tensor& tensor, size_t index = 0);

  explicit operator bool() const { return data_.storage || deferred_; }
  // Only for use during backward. Gives an undefined tensor if nothing was saved.
  Tensor operator*() const;

 private:
  TensorData data_;
  std::shared_ptr<Deferred> deferred_;  // in a checkpoint, it stands in for the storage
  Edge edge_;
  uint64_t version_ = 0;
  bool is_output_ = false;
};

// Runs a node's backward function. Unless `retain` is set, it then frees what the function had saved.
Grads run_node(const std::shared_ptr<Node>& node, Grads& d_outputs, const std::vector<bool>& needed, bool retain);

// The node whose backward function is running on this thread, or null.
const Node* running_node();

// During backward(): has `callback` called at the end of this thread's outermost pass, with whether that succeeded. If
// not, it must not throw.
void after_backward(std::function<void(bool succeeded)> callback);

// Adds `gradient` to `total`, which may be undefined. It works in place when nobody else can tell.
void accumulate(Tensor& total, Tensor gradient);

// Adds `gradient` to the tensor's grad.
void add_to_grad(TensorImpl& tensor, Tensor gradient);

}  // namespace wick
