// Serves an ONNX model with its graph's specs.
#include "wick/serve/onnx.h"

#include <algorithm>

#include "onnx/samples.h"
#include "serve/refusal.h"
#include "serve/specs.h"
#include "wick/onnx/model.h"

namespace wick::serve {
namespace {

using Tensors = std::vector<Tensor>;

// The outputs for so many made-up rows, or none if the model does not take them.
Tensors trial(const onnx::Model& model, int64_t rows) {
  try {
    Tensors outputs;
    model.run(onnx::sample_inputs(model.inputs(), rows, 0), outputs);
    return outputs;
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

class DeployedOnnx final : public Deployable {
 public:
  DeployedOnnx(onnx::Model model, const OnnxOptions& options) : model_(std::move(model)) {
    if (options.max_batch_size < 0) fail("deploy", "max_batch_size must not be negative");
    model_.eval();
    const onnx::Summary summary = model_.summary();
    const Tensors seen = onnx::may_never_end(summary) ? Tensors() : trial(model_, 3);
    for (const onnx::TensorSpec& spec : summary.inputs) inputs_.push_back(served_spec(spec, {}));
    for (const onnx::TensorSpec& spec : summary.outputs)
      outputs_.push_back(served_spec(spec, seen.empty() ? Tensor() : seen[outputs_.size()]));

    const auto has_rows = [](const TensorSpec& spec) { return !spec.shape.empty() && spec.shape[0] == -1; };
    if (options.max_batch_size > 0 && std::ranges::all_of(inputs_, has_rows) &&
        std::ranges::all_of(outputs_, has_rows) && model_.has_independent_rows()) {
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
