// Runs a program for inference, as fast as it can. On the CPU, the second run on inputs of the same shapes is recorded,
// and later ones replay its kernels.
#pragma once

#include <vector>

#include "onnx/interpreter.h"
#include "onnx/plan/cache.h"
#include "wick/onnx/model.h"

namespace wick::onnx {

class Engine {
 public:
  Engine(Program program, const Options& options);

  // As Model::run(), for inputs that have been checked. The outputs are contiguous and share no memory with anything.
  void run(const std::vector<Tensor>& inputs, std::vector<Tensor>& outputs) const;

 private:
  std::vector<Tensor> interpret(const std::vector<Tensor>& inputs) const;
  bool run_planned(const std::vector<Tensor>& inputs, std::vector<Tensor>& outputs) const;

  Interpreter interpreter_;
  bool makes_plans_;
  mutable PlanCache plans_;
};

}  // namespace wick::onnx
