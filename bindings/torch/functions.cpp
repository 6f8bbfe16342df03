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

wick::Reduction detail::reduction_of(const char* where, int64_t number) {
  switch (number) {
    case Reduction::None: return wick::Reduction::kNone;
    case Reduction::Mean: return wick::Reduction::kMean;
    case Reduction::Sum: return wick::Reduction::kSum;
    default: wick::fail(where, "the reduction must be Reduction::None, Mean or Sum, got ", number);
  }
}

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

}  // namespace at
