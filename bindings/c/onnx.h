// What a wick_onnx holds.
#pragma once

#include <memory>
#include <mutex>
#include <shared_mutex>
#include <vector>

#include "bindings/c/call.h"
#include "wick/onnx/model.h"

namespace wick::c {

struct OnnxModel {
  OnnxModel(onnx::Model opened, Device place);

  onnx::Model model;
  Device device;
  onnx::Tune tune = onnx::Tune::kAll;
  std::vector<Shape> input_sizes, output_sizes;  // what the specs point to
  std::shared_mutex mutex;
};

// With -1 for those that may vary.
Shape sizes_of(const onnx::TensorSpec& spec);

// One for each input of the model.
std::vector<Tensor> read_inputs(const onnx::Model& model, wick_tensor* const* inputs, int64_t count);

}  // namespace wick::c

struct wick_onnx {
  std::shared_ptr<wick::c::OnnxModel> shared;
};
