// Tunes an ONNX file, and writes each parameter as "value/NAME" with its gradient as "gradient/NAME".
//
//   onnx-gradients MODEL.onnx DATA.safetensors OUT.safetensors
//
// DATA has the inputs by name, and the labels of the cross-entropy as "target".
#include <cstdio>

#include "wick/onnx.h"
#include "wick/safetensors.h"

int main(int argc, char** argv) try {
  using namespace wick;
  if (argc != 4) throw Error("usage: onnx-gradients MODEL DATA OUT");
  auto model = onnx::Model::load(argv[1], {.optimize = false});
  model.tune();
  const NamedTensors data = safetensors::load(argv[2]).tensors;
  std::vector<Tensor> inputs;
  for (const onnx::TensorSpec& input : model.inputs()) inputs.push_back(data.at(input.name));
  cross_entropy(model.logits(inputs), data.at("target")).backward();
  NamedTensors results;
  for (const auto& [name, parameter] : model.named_parameters()) {
    results["value/" + name] = parameter.detach();
    if (parameter.grad().defined()) results["gradient/" + name] = parameter.grad();
  }
  safetensors::save(argv[3], results);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
