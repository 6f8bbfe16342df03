// Opens a model, and runs it by a plan or, for training, node by node.
#include "wick/onnx/model.h"

#include <algorithm>
#include <mutex>

#include "onnx/file/reader.h"
#include "onnx/inputs.h"
#include "onnx/plan/engine.h"
#include "onnx/rows.h"
#include "onnx/summary.h"
#include "onnx/training/choose.h"
#include "onnx/training/tuned.h"
#include "wick/modes.h"
#include "wick/onnx/operators.h"

namespace wick::onnx {
namespace {

Program open(const std::shared_ptr<const Source>& source, std::span<const Operator* const> operators) {
  Program program = read_program(source);
  prepare(program, operators);
  check_supported(program);
  return program;
}

// The interpreter's results may be views of weights or of inputs.
void hand_over(const std::vector<Tensor>& results, size_t count, std::vector<Tensor>& outputs) {
  outputs.resize(count);
  for (size_t i = 0; i < count; ++i) outputs[i] = results[i].clone(MemoryFormat::Contiguous);
}

}  // namespace

// It has an engine or is tuned, never both. After a failure of tune() it may have neither.
struct Model::State {
  const Engine& planned() {
    const std::lock_guard lock(mutex);
    if (!engine) engine = std::make_unique<Engine>(program, options);
    return *engine;
  }

  Program program;  // as it was read
  Options options;
  std::mutex mutex{};
  std::unique_ptr<Engine> engine{};
  std::unique_ptr<Tuned> tuned{};
};

Model::Model(Program program, const Options& options) : state_(new State{std::move(program), options}) {
  state_->planned();
  eval();
}

Model::Model(Model&& other) noexcept(false) = default;
Model::~Model() = default;

Model Model::load(const std::string& path, const Options& options) {
  return {open(Source::open(path), all_operators()), options};
}

Model Model::load_with_operators(const std::string& path, const std::vector<const Operator*>& operators,
                                 const Options& options) {
  return {open(Source::open(path), operators), options};
}

Model Model::from_bytes(std::string_view bytes, const Options& options) {
  return {open(Source::copy(bytes), all_operators()), options};
}

const std::vector<TensorSpec>& Model::inputs() const { return state_->program.inputs; }
const std::vector<TensorSpec>& Model::outputs() const {
  return state_->tuned ? state_->tuned->outputs() : state_->program.outputs;
}

Summary Model::summary() const { return summary_of(state_->program); }
bool Model::has_independent_rows() const { return onnx::has_independent_rows(state_->program); }

void Model::run(const std::vector<Tensor>& inputs, std::vector<Tensor>& outputs) const {
  check_inputs(this->inputs(), inputs);
  const size_t count = this->outputs().size();
  if (state_->tuned) return hand_over(state_->tuned->run(inputs), count, outputs);
  // A plan has no gradients. The weights that this pass reads go with its graph.
  if (is_grad_enabled() && std::ranges::any_of(inputs, &Tensor::requires_grad))
    return hand_over(Interpreter(state_->program, state_->options.device).run(inputs), count, outputs);
  state_->planned().run(inputs, outputs);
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

void Model::tune(const Tuning& tuning) {
  if (state_->tuned) fail("tune", "the model has been tuned already: save it, and open that file");
  state_->engine.reset();
  Editor editor(state_->program, state_->options.device);
  const Logits logits = find_logits(editor);
  apply_tuning(editor, tuning);
  Edited edited = std::move(editor).finish();
  nn::detail::Entries parameters = std::move(edited.parameters);
  state_->tuned = std::make_unique<Tuned>(std::move(edited), logits, state_->options.device);
  registered_.parameters = std::move(parameters);  // under the file's names, which may have dots
}

Tensor Model::logits(const std::vector<Tensor>& inputs) const {
  if (!state_->tuned) fail("logits", "call tune() first");
  check_inputs(this->inputs(), inputs);
  const Tensor values = state_->tuned->run(inputs).back();
  const std::optional<int64_t> axis = state_->tuned->class_axis();
  return axis && values.dim() > 2 ? values.movedim(*axis, 1) : values;
}

void Model::save(const std::string& path) const {
  const Edits none;
  write_model(state_->program, state_->tuned ? state_->tuned->edits() : none, path);
}

}  // namespace wick::onnx
