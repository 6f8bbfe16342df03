// Says which input is wrong, and what the graph expects.
#include "onnx/inputs.h"

#include <algorithm>

#include "runtime/fail.h"
#include "runtime/quote.h"

namespace wick::onnx {
namespace {

std::string listed(const std::vector<TensorSpec>& specs) {
  std::string text;
  for (const TensorSpec& spec : specs)
    text += concat(text.empty() ? "" : "; ", quote(spec.name), ", ", to_string(spec));
  return text.empty() ? "no input" : text;
}

bool fits(const TensorSpec& spec, const Tensor& tensor) {
  const auto allows = [](const Dimension& dimension, int64_t size) {
    return dimension.size < 0 || dimension.size == size;
  };
  return tensor.dtype() == spec.dtype && (!spec.shape || std::ranges::equal(*spec.shape, tensor.sizes(), allows));
}

}  // namespace

std::vector<Tensor> in_order(const std::vector<TensorSpec>& specs, const NamedTensors& inputs) {
  for (const auto& [name, tensor] : inputs) {
    if (std::ranges::find(specs, name, &TensorSpec::name) == specs.end()) {
      fail("run", "the model has no input ", quote(name), ". It takes ", listed(specs));
    }
  }
  std::vector<Tensor> ordered;
  ordered.reserve(specs.size());
  for (const TensorSpec& spec : specs) ordered.push_back(inputs.contains(spec.name) ? inputs.at(spec.name) : Tensor());
  return ordered;
}

void check_inputs(const std::vector<TensorSpec>& specs, const std::vector<Tensor>& inputs) {
  if (inputs.size() != specs.size()) fail("run", "got ", inputs.size(), " inputs, but the model takes ", listed(specs));
  for (size_t i = 0; i < specs.size(); ++i) {
    const TensorSpec& spec = specs[i];
    const Tensor& input = inputs[i];
    if (!input.defined()) fail("run", "the input ", quote(spec.name), " is missing. It must be ", to_string(spec));
    if (input.is_sparse() || !fits(spec, input)) {
      fail("run", "the input ", quote(spec.name), " must be ", to_string(spec), ", but it is ",
           input.is_sparse() ? "sparse " : "", input.dtype(), " ", input.sizes());
    }
  }
}

}  // namespace wick::onnx
