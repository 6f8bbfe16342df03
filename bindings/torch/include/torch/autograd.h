// Gradients as values, and functions with gradients of your own, over wick's autograd.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <type_traits>
#include <typeinfo>
#include <utility>
#include <vector>

#include "ATen/core/ivalue.h"
#include "torch/types.h"
#include "wick/autograd.h"

namespace torch::autograd {

using Variable = Tensor;
using variable_list = std::vector<Tensor>;
using tensor_list = std::vector<Tensor>;
using c10::GradMode;
using wick::autograd::backward;
using wick::autograd::grad;

/// What the two halves of a Function share.
class AutogradContext {
 public:
  AutogradContext(wick::autograd::Context& context, std::map<std::string, IValue>& data)
      : saved_data(data), context_(context) {}

  void save_for_backward(const variable_list& tensors) { context_.save_for_backward(tensors); }
  variable_list get_saved_variables() const { return context_.saved_tensors(); }
  void mark_non_differentiable(const variable_list& outputs) {
    for (const Tensor& output : outputs) context_.mark_non_differentiable(output);
  }
  /// `input` counts the tensors among forward's arguments, and no others.
  bool needs_input_grad(size_t input) const { return context_.needs_input_grad(input); }

  /// Whatever else backward needs.
  std::map<std::string, IValue>& saved_data;

 private:
  wick::autograd::Context& context_;
};

namespace detail {

/// One call of a Function, in terms that need no template.
class Call {
 public:
  /// Notes the next argument. Each tensor of a list counts as one.
  template <class Argument>
  void add(const Argument& argument) {
    if constexpr (std::is_same_v<Argument, Tensor>) {
      is_tensor_.push_back(true);
      tensors_.push_back(argument);
    } else if constexpr (std::is_same_v<Argument, std::optional<Tensor>>) {
      argument && argument->defined() ? add(*argument) : is_tensor_.push_back(false);
    } else if constexpr (std::is_same_v<Argument, variable_list> || std::is_same_v<Argument, TensorList>) {
      for (const Tensor& tensor : argument) add(tensor);
    } else {
      is_tensor_.push_back(false);
    }
  }

  variable_list run(const std::type_info& function, const std::function<variable_list(AutogradContext*)>& forward,
                    variable_list (*backward)(AutogradContext*, variable_list&)) const;

 private:
  std::vector<bool> is_tensor_;
  variable_list tensors_;
};

}  // namespace detail

/// The base of a class `T` with a static `forward(AutogradContext*, arguments...)`, which gives a tensor or a list of
/// them, and a static `backward(AutogradContext*, variable_list)`, which gives a gradient for each argument.
template <class T>
struct Function {
  /// Calls forward and records it as one op.
  template <class... Arguments>
  static auto apply(Arguments&&... arguments) {
    using Result = decltype(T::forward(nullptr, std::forward<Arguments>(arguments)...));
    detail::Call call;
    (call.add(arguments), ...);
    variable_list results = call.run(
        typeid(T),
        [&](AutogradContext* context) {
          return variable_list{T::forward(context, std::forward<Arguments>(arguments)...)};
        },
        [](AutogradContext* context, variable_list& gradients) -> variable_list {
          return T::backward(context, gradients);
        });
    if constexpr (std::is_same_v<Result, Tensor>) {
      return Tensor(std::move(results[0]));
    } else {
      return results;
    }
  }
};

}  // namespace torch::autograd
