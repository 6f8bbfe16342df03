// Gradients as values, and ops with gradients of your own. Tensor has backward(), hooks and retain_grad().
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "wick/tensor.h"

namespace wick::autograd {

/// Tensor::backward() from several outputs at once. An undefined or missing gradient is 1 for a one-element output.
void backward(const std::vector<Tensor>& outputs, const std::vector<Tensor>& grad_outputs = {},
              std::optional<bool> retain_graph = {}, bool create_graph = false);

/// The gradients of the outputs with respect to `inputs`, which need not be leaves. No grad() changes, and only what
/// these gradients need is computed. An input that the outputs do not depend on is an error, or with `allow_unused`
/// gets an undefined tensor.
std::vector<Tensor> grad(const std::vector<Tensor>& outputs, const std::vector<Tensor>& inputs,
                         const std::vector<Tensor>& grad_outputs = {}, std::optional<bool> retain_graph = {},
                         bool create_graph = false, bool allow_unused = false);

/// Activation checkpointing: returns `function(input)`, but keeps none of the values that its gradient needs. Backward
/// runs it again for them, with the same random numbers and autocast, so it must do the same both times, and all that
/// it refers to must live until then. Other tensors that it uses, such as parameters, get their gradients as usual.
Tensor checkpoint(std::function<Tensor(const Tensor&)> function, const Tensor& input);

/// The graph that leads to `output`, for Graphviz: `dot -Tsvg graph.dot`. Boxes are ops and leaves, and arrows are the
/// tensors between them that need a gradient. `names`, such as a model's named_parameters(), label their boxes.
std::string to_dot(const Tensor& output, const std::vector<std::pair<std::string, Tensor>>& names = {});

/// What the two halves of a custom op share.
class Context {
 public:
  /// In forward: keeps tensors, of which any may be undefined. Changing one in place before backward is an error.
  virtual void save_for_backward(const std::vector<Tensor>& tensors) = 0;
  /// In forward: says that one of the results has no gradient.
  virtual void mark_non_differentiable(const Tensor& output) = 0;
  /// In backward: the tensors that forward kept.
  virtual std::vector<Tensor> saved_tensors() const = 0;
  /// Whether an input's gradient is wanted.
  virtual bool needs_input_grad(size_t input) const = 0;

 protected:
  ~Context() = default;
};

/// One half of a custom op.
using Pass = std::function<std::vector<Tensor>(Context& context, const std::vector<Tensor>& tensors)>;

/// Runs `forward` on the inputs with gradients off, and records it as one op. It must not change them in place.
/// `backward` gets a gradient for each result, and returns one for each input, undefined where there is none. If it
/// uses differentiable ops on saved inputs and results, second derivatives work too.
std::vector<Tensor> custom_op(const std::string& name, const std::vector<Tensor>& inputs, const Pass& forward,
                              Pass backward);

}  // namespace wick::autograd
