// The C API's ONNX models: opening, running and saving them.
#include "bindings/c/onnx.h"

#include <algorithm>

#include "wick/modes.h"
#include "wick/onnx/operators.h"

using namespace wick;
using namespace wick::c;

namespace {

onnx::Options read_options(const wick_onnx_options* options) {
  const wick_onnx_options own = read_sized(options);
  return {.device = read_device(own.device), .optimize = own.no_plan == 0};
}

void write_spec(const std::vector<onnx::TensorSpec>& specs, const std::vector<Shape>& sizes, int64_t index,
                wick_onnx_spec* result) {
  if (index < 0 || index >= std::ssize(specs)) misuse("index is ", index, ", but there are ", specs.size());
  const onnx::TensorSpec& spec = specs[index];
  write_sized({.name = spec.name.c_str(),
               .dtype = constant_of(spec.dtype),
               .dims = spec.shape ? static_cast<int32_t>(spec.shape->size()) : -1,
               .sizes = sizes[index].data()},
              result, "spec");
}

}  // namespace

OnnxModel::OnnxModel(onnx::Model opened, Device place) : model(std::move(opened)), device(place) {
  for (const onnx::TensorSpec& spec : model.inputs()) input_sizes.push_back(sizes_of(spec));
  for (const onnx::TensorSpec& spec : model.outputs()) output_sizes.push_back(sizes_of(spec));
}

Shape wick::c::sizes_of(const onnx::TensorSpec& spec) {
  Shape sizes;
  for (size_t d = 0; spec.shape && d < spec.shape->size(); ++d) sizes.push_back((*spec.shape)[d].size);
  return sizes;
}

std::vector<Tensor> wick::c::read_inputs(const onnx::Model& model, wick_tensor* const* inputs, int64_t count) {
  if (count != std::ssize(model.inputs()))
    misuse("input_count is ", count, ", but the model takes ", model.inputs().size());
  std::vector<Tensor> tensors;
  for (int64_t i = 0; i < count; ++i) {
    if (given(inputs, "inputs")[i] == nullptr) misuse("inputs[", i, "] is null");
    tensors.push_back(inputs[i]->values);
  }
  return tensors;
}

wick_status wick_onnx_load(const char* path, const wick_onnx_options* options, wick_onnx** model) {
  return call([&] {
    wick_onnx*& made = result(model, "model");
    const onnx::Options own = read_options(options);
    made = new wick_onnx{std::make_shared<OnnxModel>(onnx::Model::load(given(path, "path"), own), own.device)};
  });
}

wick_status wick_onnx_load_with_operators(const char* path, const wick_onnx_operator* operators,
                                          const wick_onnx_options* options, wick_onnx** model) {
  return call([&] {
    wick_onnx*& made = result(model, "model");
    const onnx::Options own = read_options(options);
    std::vector<const onnx::Operator*> rows;
    for (const wick_onnx_operator* op = given(operators, "operators"); *op != nullptr; ++op)
      rows.push_back(static_cast<const onnx::Operator*>((*op)()));
    made = new wick_onnx{
        std::make_shared<OnnxModel>(onnx::Model::load_with_operators(given(path, "path"), rows, own), own.device)};
  });
}

#pragma GCC visibility push(default)
#define WICK_DEFINE_OPERATOR(name) \
  extern "C" const void* wick_onnx_op_##name() { return &onnx::op::name; }
WICK_ONNX_OPERATORS(WICK_DEFINE_OPERATOR)
#undef WICK_DEFINE_OPERATOR
#pragma GCC visibility pop

wick_status wick_onnx_get_info(const wick_onnx* model, wick_onnx_info* info) {
  return call([&] {
    OnnxModel& own = *given(model, "model")->shared;
    const std::shared_lock lock(own.mutex);
    wick_onnx_info facts{.inputs = std::ssize(own.input_sizes), .outputs = std::ssize(own.output_sizes)};
    for (const Tensor& parameter : own.model.parameters()) facts.parameters += parameter.numel();
    write_sized(facts, info, "info");
  });
}

wick_status wick_onnx_get_input(const wick_onnx* model, int64_t index, wick_onnx_spec* spec) {
  return call([&] {
    const OnnxModel& own = *given(model, "model")->shared;
    write_spec(own.model.inputs(), own.input_sizes, index, spec);
  });
}

wick_status wick_onnx_get_output(const wick_onnx* model, int64_t index, wick_onnx_spec* spec) {
  return call([&] {
    OnnxModel& own = *given(model, "model")->shared;
    const std::shared_lock lock(own.mutex);
    write_spec(own.model.outputs(), own.output_sizes, index, spec);
  });
}

wick_status wick_onnx_run(wick_onnx* model, wick_tensor* const* inputs, int64_t input_count, wick_tensor** outputs,
                          int64_t output_count) {
  return call([&] {
    OnnxModel& own = *given(model, "model")->shared;
    if (output_count < 1 || output_count > std::ssize(own.output_sizes))
      misuse("output_count is ", output_count, ", but the model gives ", own.output_sizes.size());
    std::fill_n(given(outputs, "outputs"), output_count, nullptr);
    const std::shared_lock lock(own.mutex);
    const NoGradGuard no_grad;
    std::vector<Tensor> results;
    own.model.run(read_inputs(own.model, inputs, input_count), results);
    std::vector<std::unique_ptr<wick_tensor>> made(output_count);
    for (int64_t i = 0; i < output_count; ++i) made[i] = std::make_unique<wick_tensor>(wick_tensor{results[i].cpu()});
    for (int64_t i = 0; i < output_count; ++i) outputs[i] = made[i].release();
  });
}

wick_status wick_onnx_save(wick_onnx* model, const char* path) {
  return call([&] {
    OnnxModel& own = *given(model, "model")->shared;
    const std::shared_lock lock(own.mutex);
    own.model.save(given(path, "path"));
  });
}

void wick_onnx_free(wick_onnx* model) { delete model; }
