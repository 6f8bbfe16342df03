// An ONNX file, on the inputs of its row.
#include <memory>
#include <vector>

#include "bench/peers/compare/work.h"
#include "wick/onnx.h"

namespace wick::compare {

Work graph_work(const Request& request) {
  std::shared_ptr<onnx::Model> model;
  std::vector<Tensor> inputs;
  const auto outputs = std::make_shared<std::vector<Tensor>>();
  const double start = seconds([&] {
    model = std::make_shared<onnx::Model>(onnx::Model::load(request.words.at("onnx")));
    for (const onnx::TensorSpec& spec : model->inputs()) inputs.push_back(request.inputs.at(spec.name));
    model->run(inputs, *outputs);
  });
  const auto results = [=] {
    NamedTensors named;
    for (size_t i = 0; i < outputs->size(); ++i) named[model->outputs()[i].name] = (*outputs)[i];
    return named;
  };
  const auto facts = [start] { return Facts{{"start", start}}; };
  return {[=] { return seconds([&] { model->run(inputs, *outputs); }); }, results, facts};
}

}  // namespace wick::compare
