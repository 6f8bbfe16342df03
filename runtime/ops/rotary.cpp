// Rotary position embeddings.
#include "kernels/rotary/rotary.h"

#include <array>

#include "runtime/op.h"
#include "wick/attention.h"

namespace wick {
namespace {

Tensor rotate(const Op& op, const Tensor& x, const Tensor& cos, const Tensor& sin, bool backwards) {
  const Tensor y = op.empty(x.sizes(), x.dtype());
  op.run(kernels::rotary, {x.size(0), x.size(1), cos.size(1), input(x.is_contiguous() ? x : x.detach().contiguous()),
                           input(cos), input(sin), output(y), backwards});
  return op.record(y, {x}, [op, backwards, cos = Saved(cos), sin = Saved(sin)](const Tensor& dy) {
    return Grads{rotate(op, dy, *cos, *sin, !backwards)};
  });
}

}  // namespace

Tensor rotary_embedding(const Tensor& input, const Tensor& cos, const Tensor& sin) {
  const Op op("rotary_embedding", input);
  for (const Tensor& x : {input, cos, sin}) op.check_floating(x);
  if (input.dim() != 3 || input.size(2) % 2 != 0)
    op.fail("expected [tokens, heads, an even size], got ", input.sizes());
  if (cos.sizes() != Shape{input.size(0), input.size(2) / 2} || sin.sizes() != cos.sizes()) {
    op.fail("cos ", cos.sizes(), " and sin ", sin.sizes(), " must be [tokens, head size / 2] of ", input.sizes());
  }
  if (should_record(std::array{cos, sin})) op.fail("there is no gradient for cos and sin; detach() them");
  const DType dtype = accumulator_dtype(input.dtype());
  return rotate(op, input, cos.to(dtype).contiguous(), sin.to(dtype).contiguous(), false);
}

}  // namespace wick
