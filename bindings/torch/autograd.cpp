// Records a torch::autograd::Function as one of wick's custom ops.
#include "torch/autograd.h"

#include "runtime/fail.h"
#include "runtime/type_name.h"

namespace torch::autograd::detail {
namespace {

// Of a gradient for each argument, those of the tensors. As in LibTorch, undefined ones may follow the last.
variable_list of_tensors(const std::string& name, const variable_list& gradients, const std::vector<bool>& is_tensor) {
  size_t count = gradients.size();
  while (count > is_tensor.size() && !gradients[count - 1].defined()) --count;
  if (count != is_tensor.size()) {
    wick::fail(name, "backward returned ", gradients.size(), " gradients for ", is_tensor.size(), " arguments");
  }
  variable_list kept;
  for (size_t i = 0; i < count; ++i) {
    if (is_tensor[i]) {
      kept.push_back(gradients[i]);
    } else if (gradients[i].defined()) {
      wick::fail(name, "backward returned a gradient for argument ", i, ", which is no tensor");
    }
  }
  return kept;
}

}  // namespace

variable_list Call::run(const std::type_info& function, const std::function<variable_list(AutogradContext*)>& forward,
                        variable_list (*backward)(AutogradContext*, variable_list&)) const {
  const std::string name = wick::type_name(function);
  const auto data = std::make_shared<std::map<std::string, IValue>>();
  return wick::autograd::custom_op(
      name, tensors_,
      [&](wick::autograd::Context& native, const variable_list& /*inputs*/) {
        AutogradContext context(native, *data);
        return forward(&context);
      },
      [name, data, backward, is_tensor = is_tensor_](wick::autograd::Context& native, variable_list gradients) {
        AutogradContext context(native, *data);
        return of_tensors(name, backward(&context, gradients), is_tensor);
      });
}

}  // namespace torch::autograd::detail
