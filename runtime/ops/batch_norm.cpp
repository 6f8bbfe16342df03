// Batch normalization, with ReLU and a residual fused into it.
#include "kernels/norm/batch_norm.h"

#include "runtime/autograd/recomputation.h"
#include "runtime/autograd/views.h"
#include "runtime/ops/norm.h"
#include "wick/ops.h"

namespace wick {
namespace {

// The running mean or variance. The kernel needs it contiguous, so it may work on a copy.
class RunningStatistic {
 public:
  RunningStatistic(const Op& op, const char* what, const Tensor& tensor, const Tensor& x, bool training)
      : tensor_(tensor), values_(checked_parameter(op, what, tensor, x, x.size(1))), training_(training) {
    if (!tensor.defined()) return;
    if (should_record({&tensor, 1})) op.fail("the ", what, " requires a gradient, and cannot get one; detach() it");
    if (training) check_writable(op, tensor, false);
  }

  // Evaluation only reads it, and so must not count as a change.
  kernels::Output array() const {
    if (training_) return output(values_);
    const kernels::Input values = input(values_);
    return {const_cast<void*>(values.data), values.dtype};
  }

  void write_back() const {
    if (training_ && !values_.is_same(tensor_)) tensor_.copy_(values_);
  }

 private:
  Tensor tensor_;
  Tensor values_;
  bool training_;
};

// x is contiguous in `format`.
kernels::BatchNormProblem problem_of(const Tensor& x, MemoryFormat format, bool training, bool relu) {
  const int64_t pixels = x.sizes().slice(2).numel();
  if (format == MemoryFormat::ChannelsLast) return {x.size(0) * pixels, x.size(1), 1, input(x), training, relu};
  return {x.size(0), x.size(1), pixels, input(x), training, relu};
}

bool can_fuse(const Epilogue& epilogue, const Tensor& x) {
  const Tensor& residual = epilogue.residual;
  if (residual.defined() && (residual.sizes() != x.sizes() || residual.dtype() != x.dtype())) return false;
  return epilogue.dropout == 0 &&
         (epilogue.activation == Activation::kNone || epilogue.activation == Activation::kRelu);
}

void check_arguments(const Op& op, const Tensor& x, const Tensor& running_mean, const Tensor& running_var,
                     bool training, double eps) {
  op.check_floating(x);
  if (x.dim() < 2) op.fail("expected an input [N, C, ...], got ", x.sizes());
  if (running_mean.defined() != running_var.defined()) op.fail("give both running statistics, or neither");
  if (!training && !running_mean.defined()) op.fail("evaluation needs the running mean and variance");
  if (training && x.size(0) * x.sizes().slice(2).numel() == 1) {
    op.fail("training needs more than one value per channel, got ", x.sizes(), "; use a larger batch, or eval()");
  }
  if (!(eps >= 0)) op.fail("eps must not be negative, got ", eps);
}

}  // namespace

Tensor batch_norm(const Tensor& input, const Tensor& weight, const Tensor& bias, const Tensor& running_mean,
                  const Tensor& running_var, strict::Bool training, strict::Double momentum, strict::Double eps,
                  const Epilogue& epilogue) {
  const Op op("batch_norm", input);
  check_arguments(op, input, running_mean, running_var, training, eps);
  if (epilogue.residual.defined()) op.check(epilogue.residual);
  if (!can_fuse(epilogue, input)) {
    return apply_epilogue(batch_norm(input, weight, bias, running_mean, running_var, training, momentum, eps),
                          epilogue);
  }
  const int64_t channels = input.size(1);
  const MemoryFormat format = input.suggest_memory_format();
  const bool relu = epilogue.activation == Activation::kRelu;
  const Tensor x = input.contiguous(format);
  const Tensor w = checked_parameter(op, "weight", weight, x, channels);
  const Tensor b = checked_parameter(op, "bias", bias, x, channels);
  const Tensor residual = epilogue.residual.defined() ? epilogue.residual.contiguous(format) : Tensor();
  const bool counted = training && is_recomputing();  // by the first run of a checkpointed function
  const RunningStatistic mean(op, "running mean", counted ? Tensor() : running_mean, x, training);
  const RunningStatistic variance(op, "running variance", counted ? Tensor() : running_var, x, training);

  const Tensor y = op.empty(x.sizes(), x.dtype(), format);
  const Tensor statistics = op.empty({kernels::kBatchNormRows, channels}, accumulator_dtype(x.dtype()));
  op.run(kernels::batch_norm, {problem_of(x, format, training, relu), wick::input(w), wick::input(b), mean.array(),
                               variance.array(), momentum, eps, wick::input(residual), output(y), output(statistics)});
  mean.write_back();
  variance.write_back();

  return op.record(y, {x, w, b, residual}, [=, x = Saved(x)](const Tensor& dy, const Node& node) {
    op.refuse_second_derivative();
    const Tensor dx = node.needs(0) ? op.empty(dy.sizes(), dy.dtype(), format) : Tensor();
    const Tensor d_both = node.needs(1) || node.needs(2) ? op.empty({2, channels}, statistics.dtype()) : Tensor();
    op.run(kernels::batch_norm_backward, {problem_of(*x, format, training, relu), wick::input(statistics),
                                          wick::input(dy.contiguous(format)), output(dx), output(d_both)});
    if (!d_both.defined()) return Grads{dx, {}, {}, dy};
    return Grads{dx, d_both[0], d_both[1], dy};
  });
}

// The batch norm of one sample that has the channels of all.
Tensor instance_norm(const Tensor& input, const Tensor& weight, const Tensor& bias, const Tensor& running_mean,
                     const Tensor& running_var, strict::Bool use_input_stats, strict::Double momentum,
                     strict::Double eps) {
  const Op op("instance_norm", input);
  if (input.dim() < 3) op.fail("expected an input [N, C, ...], got ", input.sizes());
  const int64_t batch = input.size(0);
  const auto for_all = [&](const char* what, const Tensor& values) {
    return values.defined() ? checked_parameter(op, what, values, input, input.size(1)).repeat(batch) : values;
  };
  const Tensor means = for_all("running mean", running_mean);
  const Tensor variances = for_all("running variance", running_var);
  const Tensor y = batch_norm(input.contiguous().flatten(0, 1).unsqueeze(0), for_all("weight", weight),
                              for_all("bias", bias), means, variances, use_input_stats, momentum, eps);
  if (means.defined() && use_input_stats && batch > 0 && !is_recomputing()) {
    running_mean.copy_(mean(means.view({batch, input.size(1)}), 0));
    running_var.copy_(mean(variances.view({batch, input.size(1)}), 0));
  }
  return as_new_tensor(y.reshape(input.sizes()));
}

}  // namespace wick
