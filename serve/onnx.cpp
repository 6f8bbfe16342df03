// Serves an ONNX model, and finds out whether requests to it may be joined.
#include "wick/serve/onnx.h"

#include <algorithm>

#include "onnx/samples.h"
#include "serve/refusal.h"
#include "serve/specs.h"
#include "wick/onnx/model.h"
#include "wick/ops.h"

namespace wick::serve {
namespace {

using Tensors = std::vector<Tensor>;

// With these, one row's values can change what happens to all, in a way that a trial may miss.
constexpr const char* kDependOnValues[] = {"If", "Scan", "NonZero", "Unique", "Compress", "DynamicQuantizeLinear"};

Tensors run(const onnx::Model& model, const Tensors& inputs) {
  Tensors outputs;
  model.run(inputs, outputs);
  return outputs;
}

// The outputs for so many made-up rows, or none if the model does not take them.
Tensors trial(const onnx::Model& model, int64_t rows) {
  try {
    return run(model, onnx::sample_inputs(model.inputs(), rows, 0));
  } catch (const Error&) {
    return {};
  }
}

// An exporter may have written down the sizes of its example, so a size that a trial contradicts may vary.
TensorSpec served_spec(const onnx::TensorSpec& spec, const Tensor& seen) {
  if (!spec.shape && !seen.defined())
    fail("deploy", "the model does not say how many dimensions ", quote(spec.name), " has");
  if (seen.defined() && (!spec.shape || std::ssize(*spec.shape) != seen.dim()))
    return {spec.name, std::vector<int64_t>(seen.dim(), -1), spec.dtype};
  std::vector<int64_t> sizes;
  for (const onnx::Dimension& dimension : *spec.shape)
    sizes.push_back(seen.defined() && seen.size(std::ssize(sizes)) != dimension.size ? -1 : dimension.size);
  return {spec.name, sizes, spec.dtype};
}

// The outputs of two requests that are joined, split again. Empty if they do not have a row for each.
std::vector<Tensors> run_joined(const onnx::Model& model, const Tensors& first, const Tensors& second) {
  Tensors inputs;
  for (size_t i = 0; i < first.size(); ++i) inputs.push_back(cat({first[i], second[i]}));
  std::vector<Tensors> rows(2);
  for (const Tensor& output : run(model, inputs)) {
    if (output.dim() == 0 || output.size(0) != 2) return {};
    for (const int64_t row : {0, 1}) rows[row].push_back(output.narrow(0, row, 1));
  }
  return rows;
}

bool is_near(const Tensor& a, const Tensor& b) {
  if (a.sizes() != b.sizes() || a.numel() == 0) return false;
  const Tensor wide = a.to(kFloat64);
  return allclose(wide, b.to(kFloat64), 0, 1e-4 * abs(wide).max().item<double>());
}

// A row must give the same bits beside another neighbour, and to rounding what it gives alone. That shows something
// only if its own input does change each output.
bool has_independent_rows(const onnx::Model& model) {
  try {
    const auto sample = [&](uint64_t seed) { return onnx::sample_inputs(model.inputs(), 1, seed); };
    const Tensors a = sample(1), b = sample(2), c = sample(3);
    const Tensors alone_a = run(model, a), alone_b = run(model, b);
    const std::vector<Tensors> ab = run_joined(model, a, b), ac = run_joined(model, a, c), cb = run_joined(model, c, b);
    if (ab.empty() || ac.empty() || cb.empty()) return false;
    for (size_t i = 0; i < alone_a.size(); ++i) {
      if (!equal(ab[0][i], ac[0][i]) || !equal(ab[1][i], cb[1][i]) || equal(ab[0][i], cb[0][i])) return false;
      if (!is_near(alone_a[i], ab[0][i]) || !is_near(alone_b[i], ab[1][i])) return false;
    }
    return true;
  } catch (const Error&) {
    return false;
  }
}

class DeployedOnnx final : public Deployable {
 public:
  DeployedOnnx(onnx::Model model, const OnnxOptions& options) : model_(std::move(model)) {
    if (options.max_batch_size < 0) fail("deploy", "max_batch_size must not be negative");
    model_.eval();
    const onnx::Summary summary = model_.summary();
    const bool is_tried = !onnx::may_never_end(summary);
    const Tensors seen = is_tried ? trial(model_, 3) : Tensors();
    for (const onnx::TensorSpec& spec : summary.inputs) inputs_.push_back(served_spec(spec, {}));
    for (const onnx::TensorSpec& spec : summary.outputs)
      outputs_.push_back(served_spec(spec, seen.empty() ? Tensor() : seen[outputs_.size()]));

    const auto has_rows = [](const TensorSpec& spec) { return !spec.shape.empty() && spec.shape[0] == -1; };
    const auto is_used = [&](const char* type) { return summary.operators.contains(type); };
    if (options.max_batch_size > 0 && is_tried && !summary.is_random &&
        std::ranges::none_of(kDependOnValues, is_used) && std::ranges::all_of(inputs_, has_rows) &&
        std::ranges::all_of(outputs_, has_rows) && has_independent_rows(model_)) {
      max_batch_size_ = options.max_batch_size;
    }
  }

  std::vector<TensorSpec> inputs() const override { return inputs_; }
  std::vector<TensorSpec> outputs() const override { return outputs_; }
  int64_t max_batch_size() const override { return max_batch_size_; }

  Values infer(const Values& values) override {
    Signature(*this).check_inputs(values);
    NamedTensors inputs;
    for (const auto& [name, value] : values) inputs[name] = value.tensor();
    // The graph was checked when it was opened, so what stops a run is in the inputs: an id out of range, or a size.
    const NamedTensors outputs = blaming_request([&] { return model_.run(inputs); });
    return {outputs.begin(), outputs.end()};
  }

 private:
  onnx::Model model_;
  std::vector<TensorSpec> inputs_;
  std::vector<TensorSpec> outputs_;
  int64_t max_batch_size_ = 0;
};

}  // namespace

std::shared_ptr<Deployable> deploy(onnx::Model model, const OnnxOptions& options) {
  return std::make_shared<DeployedOnnx>(std::move(model), options);
}

}  // namespace wick::serve
