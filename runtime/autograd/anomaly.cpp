// Anomaly mode: looks for NaN in what each op and each gradient function gives.
#include "runtime/autograd/graph.h"
#include "runtime/fail.h"
#include "runtime/format.h"
#include "runtime/quote.h"
#include "runtime/watch.h"
#include "wick/modes.h"
#include "wick/ops.h"

namespace wick {
namespace {

// The ops that do the looking are neither recorded nor checked.
struct Unseen {
  NoGradGuard no_grad;
  AnomaliesUnseen no_checks;
};

Tensor values_of(const Tensor& x) { return x.is_sparse() ? x.detach().coalesce().values() : x; }

bool has_nan(const Tensor& x) { return x.defined() && x.is_floating_point() && isnan(values_of(x)).any().item<bool>(); }

// A line for each tensor, such as "input 0: float32 [2, 3], from -1 to 4".
std::string describe(const char* role, std::span<const Tensor> tensors) {
  std::string text;
  for (size_t i = 0; i < tensors.size(); ++i) {
    const Tensor& x = tensors[i];
    if (!x.defined()) continue;
    text += concat("\n  ", role, " ", i, ": ", x.dtype(), " ", x.sizes());
    const Tensor values = values_of(x);
    if (has_nan(x)) {
      text += ", which already held NaN";
    } else if (values.numel() > 0) {
      text += concat(", from ", rounded_text(values.min().item<double>()), " to ",
                     rounded_text(values.max().item<double>()));
    }
  }
  return text;
}

// A gradient function may well pass through NaN, and mask it out. So within one, only the end result counts.
void check_forward(std::string_view op, std::span<const Tensor> inputs, const Tensor& result) {
  if (running_node() != nullptr) return;
  const Unseen unseen;
  if (!has_nan(result)) return;
  fail(printable(op), "found NaN in its result, ", result.dtype(), " ", result.sizes(), describe("input", inputs));
}

void check_backward(const Node& node, std::span<const Tensor> d_outputs, std::span<const Tensor> d_inputs) {
  const Unseen unseen;
  for (size_t i = 0; i < d_inputs.size(); ++i) {
    if (!node.needs(i) || !has_nan(d_inputs[i])) continue;
    const Node::Input& input = node.inputs[i];
    fail(printable(node.name) + " backward", "found NaN in the gradient of input ", i, ", ", input.dtype, " ",
         input.sizes, describe("gradient of output", d_outputs));
  }
}

void check_sum(const Node& node, const Tensor& total) {
  const Unseen unseen;
  if (!has_nan(total)) return;
  fail(node.is_leaf ? "backward" : printable(node.name) + " backward", "found NaN in ",
       node.is_leaf ? "a leaf's grad" : "a sum of gradients", ", ", total.dtype(), " ", total.sizes(),
       ", after adding to it");
}

constexpr AnomalyHooks kHooks = {check_forward, check_backward, check_sum};

}  // namespace

bool is_anomaly_enabled() { return anomaly_hooks != nullptr; }

AnomalyGuard::AnomalyGuard(bool enabled) : previous_(is_anomaly_enabled()) {
  anomaly_hooks = enabled ? &kHooks : nullptr;
}

AnomalyGuard::~AnomalyGuard() { anomaly_hooks = previous_ ? &kHooks : nullptr; }

}  // namespace wick
