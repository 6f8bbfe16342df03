// Softmax and its logarithm.
#include "kernels/softmax/softmax.h"

#include <algorithm>

#include "runtime/autograd/views.h"
#include "runtime/op.h"
#include "wick/ops.h"

namespace wick {
namespace {

Tensor softmax_along(const Op& op, const Tensor& input, int64_t dim, bool log) {
  op.check_floating(input);
  const int64_t last = std::max<int64_t>(input.dim(), 1) - 1;
  const int64_t d = op.dim(dim, last + 1);
  if (d != last) {
    return as_new_tensor(softmax_along(op, input.transpose(d, last), last, log).transpose(d, last).contiguous());
  }

  const Tensor x = input.contiguous();
  const Tensor y = op.empty(x.sizes(), op.dtype(x));
  const int64_t size = x.dim() == 0 ? 1 : x.size(-1);
  op.run(kernels::softmax, {x.sizes().slice(0, last).numel(), size, wick::input(x), output(y), log});
  return op.record(y, {x}, [y = Saved::output(y), log](const Tensor& d_out) {
    const Tensor dy = d_out.to(accumulator_dtype(d_out.dtype()));
    const Tensor out = (*y).to(dy.dtype());
    return Grads{log ? dy - exp(out) * sum(dy, -1, true) : out * (dy - sum(dy * out, -1, true))};
  });
}

}  // namespace

Tensor softmax(const Tensor& input, int64_t dim) {
  return softmax_along(Op("softmax", input, Precision::kFull), input, dim, false);
}

Tensor log_softmax(const Tensor& input, int64_t dim) {
  return softmax_along(Op("log_softmax", input, Precision::kFull), input, dim, true);
}

}  // namespace wick
