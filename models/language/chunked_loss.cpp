// The chunked loss, as an op whose backward pass only scales what its forward pass found.
#include "models/language/chunked_loss.h"

#include "runtime/op.h"
#include "wick/autograd.h"
#include "wick/ops.h"

namespace wick::models {

Tensor chunked_loss(const Tensor& rows, int64_t most_rows, std::vector<Tensor> parameters, const ChunkLoss& loss) {
  std::erase_if(parameters, [](const Tensor& parameter) { return !parameter.requires_grad(); });
  parameters.push_back(rows);
  const bool recorded = should_record(parameters);
  const int64_t step = kernels::ceil_div(rows.size(0), kernels::ceil_div(rows.size(0), most_rows));

  const auto forward = [&](autograd::Context& context, std::vector<Tensor> inputs) {
    const AutoGradMode mode(recorded);
    // These gradients come before any loss scale, so 16 bits would lose the small ones.
    const AutocastGuard full_precision(kFloat32);
    Tensor total;
    Grads gradients(inputs.size());
    std::vector<Tensor> of_rows;
    for (int64_t first = 0; first < rows.size(0); first += step) {
      inputs.back() = rows.detach().slice(0, first, first + step).detach().requires_grad_(recorded);
      const Tensor part = loss(inputs.back(), first);
      total = total.defined() ? total + part.detach() : part.detach();
      if (!recorded) continue;
      Grads found = autograd::grad({part}, inputs, {}, {}, false, true);
      const NoGradGuard no_grad;
      of_rows.push_back(found.back());
      for (size_t i = 0; i + 1 < found.size(); ++i) {
        if (found[i].defined()) accumulate(gradients[i], std::move(found[i]));
      }
    }
    if (recorded) gradients.back() = cat(of_rows);
    context.save_for_backward(gradients);
    return std::vector{total};
  };
  const auto backward = [op = Op("chunked_loss", rows)](autograd::Context& context,
                                                        const std::vector<Tensor>& d_total) {
    op.refuse_second_derivative();
    Grads gradients = context.saved_tensors();
    for (Tensor& gradient : gradients) {
      if (gradient.defined()) gradient = gradient * d_total[0];
    }
    return gradients;
  };
  return autograd::custom_op("chunked_loss", parameters, forward, backward)[0];
}

}  // namespace wick::models
