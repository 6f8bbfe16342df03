// Draws with given probabilities, composed of uniform draws.
#include <bit>

#include "runtime/op.h"
#include "wick/ops.h"

namespace wick {
namespace {

// Each draw is a point below the row's total, and takes the first position whose running sum lies above it. A weight of
// zero adds nothing to that sum, and so is never the first.
Tensor draw_with_replacement(const Tensor& weights, int64_t count) {
  const int64_t size = weights.size(-1);
  const Tensor sums = cumsum((weights / amax(weights, -1, true)).to(kFloat64), -1);
  Shape shape = weights.sizes();
  shape.back() = count;
  const Tensor points = rand(shape, sums.options()).mul_(sums.narrow(-1, size - 1, 1));
  // One binary search for all of them at once, which counts the sums that are not above the point.
  Tensor found = zeros(shape, sums.options().dtype(kInt64));
  for (auto step = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(size))); step > 0; step /= 2) {
    found.add_(gather(sums, -1, (found + (step - 1)).clamp_max_(size - 1)) <= points, step);
  }
  return found;
}

// Of weight / e with exponential e, each position is the largest with its share of the weights, and so on down. The
// logarithm of that is finite for every weight above zero.
Tensor draw_without_replacement(const Tensor& weights, int64_t count) {
  const Tensor exponentials = log1p(rand(weights.sizes(), weights.options()).neg_()).neg_().clamp_min_(1e-300);
  return std::get<1>(topk(log(weights).sub_(exponentials.log_()), count));
}

}  // namespace

Tensor Tensor::bernoulli() const {
  const Op op("bernoulli", *this);
  const Tensor p = op.widen(detach());
  if (!((p >= 0) * (p <= 1)).all().item<bool>()) op.fail("the probabilities must be from 0 to 1");
  return (rand(sizes(), p.options()) < p).to(dtype());
}

const Tensor& Tensor::bernoulli_(double p) const {
  check_probability("bernoulli_", "the probability", p);
  return copy_(rand(sizes(), device()) < p);
}

// The draws are in float64, since with float32's 2^24 draws some of a large vocabulary's rare words would come far too
// often.
Tensor Tensor::multinomial(strict::Int count, strict::Bool replacement) const {
  const Op op("multinomial", *this);
  const Tensor weights = op.widen(detach());
  if (dim() != 1 && dim() != 2) op.fail("expected a vector or a matrix of weights, got ", sizes());
  if (count < 1 || (!replacement && count > size(-1))) op.fail("cannot draw ", count, " of ", size(-1), " positions");
  const int64_t needed = replacement ? 1 : int64_t{count};
  if (!(((weights >= 0) * weights.isfinite()).all() * ((weights > 0).sum(-1) >= needed).all()).item<bool>()) {
    op.fail("the weights must be finite and not negative, and each row needs ", needed, " above zero");
  }
  return needed == 1 ? draw_with_replacement(weights, count) : draw_without_replacement(weights.to(kFloat64), count);
}

}  // namespace wick
