// Runs a program for inference, as fast as it can.
#pragma once

#include <vector>

#include "onnx/interpreter.h"
#include "wick/onnx/model.h"

namespace wick::onnx {

class Engine {
 public:
  Engine(Program program, const Options& options);

  // As Model::run(), for inputs that have been checked. The outputs are contiguous and share no memory with anything.
  void run(const std::vector<Tensor>& inputs, std::vector<Tensor>& outputs) const;

 private:
  Interpreter interpreter_;
};

}  // namespace wick::onnx
