// Runs a program for inference.
#include "onnx/plan/engine.h"

#include "onnx/plan/optimize.h"
#include "wick/modes.h"

namespace wick::onnx {
namespace {

Program optimized(Program program, const Options& options) {
  if (options.optimize) optimize(program, options);
  return program;
}

}  // namespace

Engine::Engine(Program program, const Options& options)
    : interpreter_(optimized(std::move(program), options), options.device) {}

void Engine::run(const std::vector<Tensor>& inputs, std::vector<Tensor>& outputs) const {
  const NoGradGuard no_grad;
  outputs = interpreter_.run(inputs);
  for (Tensor& output : outputs) output = output.clone(MemoryFormat::Contiguous);
}

}  // namespace wick::onnx
