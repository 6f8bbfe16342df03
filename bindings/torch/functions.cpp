// The functions and operators of at:: that take more than one call of wick's.
#include "ATen/Functions.h"

#include "ATen/TensorOperators.h"
#include "runtime/fail.h"

namespace wick {
namespace {

const Tensor& flags(const char* where, const Tensor& x) {
  if (x.dtype() != kBool) fail(where, "expected a bool tensor, got ", x.dtype());
  return x;
}

Reduction reduction_of(const char* where, int64_t number) {
  switch (number) {
    case at::Reduction::None: return Reduction::kNone;
    case at::Reduction::Mean: return Reduction::kMean;
    case at::Reduction::Sum: return Reduction::kSum;
    default: fail(where, "the reduction must be Reduction::None, Mean or Sum, got ", number);
  }
}

void add_leading_dims(std::vector<Tensor>& tensors, int64_t rank) {
  for (Tensor& x : tensors) {
    while (x.dim() < rank) x = x.unsqueeze(0);
  }
}

}  // namespace

Tensor operator&(const Tensor& a, const Tensor& b) { return logical_and(flags("operator&", a), flags("operator&", b)); }
Tensor operator|(const Tensor& a, const Tensor& b) { return logical_or(flags("operator|", a), flags("operator|", b)); }
Tensor operator^(const Tensor& a, const Tensor& b) { return flags("operator^", a) != flags("operator^", b); }
Tensor operator~(const Tensor& a) { return logical_not(flags("operator~", a)); }

}  // namespace wick

namespace at {

using wick::reduction_of;

Tensor hstack(std::vector<Tensor> tensors) {
  wick::add_leading_dims(tensors, 1);
  return cat(tensors, !tensors.empty() && tensors[0].dim() > 1 ? 1 : 0);
}

Tensor vstack(std::vector<Tensor> tensors) {
  wick::add_leading_dims(tensors, 2);
  return cat(tensors);
}

Tensor pow(Scalar base, const Tensor& exponent) {
  return full({}, base, exponent.is_floating_point() ? exponent.options() : exponent.device()).pow(exponent);
}

Tensor isclose(const Tensor& a, const Tensor& b, double rtol, double atol) {
  const Tensor distance = abs(a - b);
  return (a == b) | (isfinite(distance) & (distance <= atol + rtol * abs(b)));
}

Tensor mse_loss(const Tensor& input, const Tensor& target, int64_t reduction) {
  return mse_loss(input, target, reduction_of("mse_loss", reduction));
}
Tensor l1_loss(const Tensor& input, const Tensor& target, int64_t reduction) {
  return l1_loss(input, target, reduction_of("l1_loss", reduction));
}
Tensor huber_loss(const Tensor& input, const Tensor& target, int64_t reduction, double delta) {
  return huber_loss(input, target, reduction_of("huber_loss", reduction), delta);
}
Tensor smooth_l1_loss(const Tensor& input, const Tensor& target, int64_t reduction, double beta) {
  return smooth_l1_loss(input, target, reduction_of("smooth_l1_loss", reduction), beta);
}
Tensor kl_div(const Tensor& input, const Tensor& target, int64_t reduction, bool log_target) {
  return kl_div(input, target, reduction_of("kl_div", reduction), log_target);
}
Tensor binary_cross_entropy(const Tensor& input, const Tensor& target, const Tensor& weight, int64_t reduction) {
  return binary_cross_entropy(input, target, weight, reduction_of("binary_cross_entropy", reduction));
}
Tensor binary_cross_entropy_with_logits(const Tensor& input, const Tensor& target, const Tensor& weight,
                                        const Tensor& pos_weight, int64_t reduction) {
  return binary_cross_entropy_with_logits(input, target, weight, pos_weight,
                                          reduction_of("binary_cross_entropy_with_logits", reduction));
}
Tensor nll_loss(const Tensor& input, const Tensor& target, const Tensor& weight, int64_t reduction,
                int64_t ignore_index) {
  return wick::nll_loss(
      input, target,
      {.ignore_index = ignore_index, .reduction = reduction_of("nll_loss", reduction), .weight = weight});
}
Tensor cross_entropy_loss(const Tensor& input, const Tensor& target, const Tensor& weight, int64_t reduction,
                          int64_t ignore_index, double label_smoothing) {
  return wick::cross_entropy(input, target,
                             {ignore_index, reduction_of("cross_entropy_loss", reduction), label_smoothing, weight});
}

}  // namespace at
