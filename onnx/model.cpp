// Opens a model and runs it.
#include "wick/onnx/model.h"

#include "onnx/file/reader.h"
#include "onnx/inputs.h"
#include "onnx/plan/engine.h"
#include "onnx/summary.h"
#include "wick/onnx/operators.h"

namespace wick::onnx {
namespace {

Program open(const std::shared_ptr<const Source>& source, std::span<const Operator* const> operators) {
  Program program = read_program(source);
  prepare(program, operators);
  check_supported(program);
  return program;
}

}  // namespace

struct Model::State {
  Program program;
  Options options;
  std::unique_ptr<Engine> engine;
};

Model::Model(Program program, const Options& options) : state_(new State{std::move(program), options, nullptr}) {
  state_->engine = std::make_unique<Engine>(state_->program, options);
  eval();
}

Model::Model(Model&& other) noexcept(false) = default;
Model::~Model() = default;

Model Model::load(const std::string& path, const Options& options) {
  return {open(Source::open(path), all_operators()), options};
}

Model Model::load(const std::string& path, const std::vector<const Operator*>& operators, const Options& options) {
  return {open(Source::open(path), operators), options};
}

Model Model::from_bytes(std::string_view bytes, const Options& options) {
  return {open(Source::copy(bytes), all_operators()), options};
}

const std::vector<TensorSpec>& Model::inputs() const { return state_->program.inputs; }
const std::vector<TensorSpec>& Model::outputs() const { return state_->program.outputs; }
Summary Model::summary() const { return summary_of(state_->program); }

void Model::run(const std::vector<Tensor>& inputs, std::vector<Tensor>& outputs) const {
  check_inputs(this->inputs(), inputs);
  state_->engine->run(inputs, outputs);
}

NamedTensors Model::run(const NamedTensors& inputs) const {
  std::vector<Tensor> results;
  run(in_order(this->inputs(), inputs), results);
  NamedTensors named;
  for (size_t i = 0; i < results.size(); ++i) named[outputs()[i].name] = results[i];
  return named;
}

Tensor Model::forward(const Tensor& input) {
  std::vector<Tensor> results;
  run({input}, results);
  if (results.empty()) fail("forward", "the model has no output");
  return results[0];
}

}  // namespace wick::onnx
