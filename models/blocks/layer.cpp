// The MLP and the whole transformer layer. Activations, dropout and residuals are epilogues of their products.
#include "wick/models/blocks.h"

#include "runtime/tensor_impl.h"
#include "wick/modes.h"

namespace wick::models {

Tensor Mlp::operator()(const Tensor& x, const Epilogue& epilogue) const {
  const Tensor active = (gate ? gate : up)->forward_with(x, {.activation = activation});
  if (!gate) return down->forward_with(active, epilogue);
  // In place, a prompt has two of these wide tensors at a time and not three.
  return down->forward_with(is_grad_enabled() || !is_exclusive(active) ? active * up(x) : active.mul_(up(x)), epilogue);
}

Tensor TransformerLayer::operator()(const Tensor& x, const Pass& pass) const {
  const auto plus = [this](const Tensor& input) { return Epilogue{.dropout = rate(dropout), .residual = input}; };
  if (norm_first) {
    const Tensor mixed = attention(attention_norm(x), pass, plus(x));
    return mlp(mlp_norm(mixed), plus(mixed));
  }
  const Tensor mixed = attention_norm(attention(x, pass, plus(x)));
  return mlp_norm(mlp(mixed, plus(mixed)));
}

}  // namespace wick::models
