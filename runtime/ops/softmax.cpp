// Softmax, its logarithm, and the cross-entropy loss built on them.
#include "kernels/softmax/softmax.h"

#include <algorithm>

#include "kernels/loss/cross_entropy.h"
#include "runtime/autograd/views.h"
#include "runtime/ops/index.h"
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

kernels::CrossEntropyProblem describe(const Tensor& logits, const Tensor& targets, const CrossEntropyOptions& options) {
  return {targets.numel(),      logits.size(-1),        input(logits), targets.data_ptr<int64_t>(),
          options.ignore_index, options.label_smoothing};
}

// The loss of each target, float32 or better, from contiguous logits whose last dimension is the classes.
Tensor losses_of(const Op& op, const Tensor& logits, const Tensor& targets, const CrossEntropyOptions& options) {
  const Tensor losses = op.empty(targets.sizes(), accumulator_dtype(logits.dtype()));
  const Tensor statistics = op.empty({targets.numel(), 2}, losses.dtype());
  op.run(kernels::cross_entropy, {describe(logits, targets, options), output(losses), output(statistics)});
  return op.record(losses, {logits},
                   [op, options, statistics, x = Saved(logits), t = Saved(targets)](const Tensor& dy) {
                     op.refuse_second_derivative();
                     const Tensor dx = empty_like(*x);
                     op.run(kernels::cross_entropy_backward,
                            {describe(*x, *t, options), input(statistics), input(dy.contiguous()), output(dx)});
                     return Grads{dx};
                   });
}

}  // namespace

Tensor softmax(const Tensor& input, int64_t dim) {
  return softmax_along(Op("softmax", input, Precision::kFull), input, dim, false);
}

Tensor log_softmax(const Tensor& input, int64_t dim) {
  return softmax_along(Op("log_softmax", input, Precision::kFull), input, dim, true);
}

Tensor cross_entropy(const Tensor& logits, const Tensor& targets, const CrossEntropyOptions& options) {
  const Op op("cross_entropy", logits, Precision::kFull);
  op.check_floating(logits);
  op.check(targets);
  check_probability(op.name(), "label_smoothing", options.label_smoothing);
  if (logits.dim() == 0) op.fail("the logits need a dimension of classes");
  Tensor x = logits;
  for (int64_t d = 1; d + 1 < logits.dim(); ++d) x = x.transpose(d, d + 1);  // moves the classes to the end
  if (x.sizes().slice(0, x.dim() - 1) != targets.sizes()) {
    op.fail("the targets ", targets.sizes(), " do not match the logits ", logits.sizes());
  }

  const Tensor classes = checked_indices(op, targets, x.size(-1), options.ignore_index);
  Tensor loss = losses_of(op, x.contiguous(), classes, options);
  if (options.reduction != Reduction::kNone) loss = sum(loss);
  if (options.reduction == Reduction::kMean) loss = loss / sum(classes != options.ignore_index);
  return loss.to(op.dtype(logits));
}

}  // namespace wick
