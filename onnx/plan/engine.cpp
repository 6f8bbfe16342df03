// Chooses for each run between a plan and the interpreter, which is always right.
#include "onnx/plan/engine.h"

#include <algorithm>

#include "onnx/plan/optimize.h"
#include "onnx/plan/recording.h"
#include "wick/modes.h"

namespace wick::onnx {
namespace {

Program optimized(Program program, const Options& options) {
  if (options.optimize) optimize(program, options);
  return program;
}

}  // namespace

Engine::Engine(Program program, const Options& options)
    : interpreter_(optimized(std::move(program), options), options.device),
      makes_plans_(options.optimize && options.device.is_cpu()) {}

std::vector<Tensor> Engine::interpret(const std::vector<Tensor>& inputs) const {
  std::vector<Tensor> outputs = interpreter_.run(inputs);
  if (recorder != nullptr) recorder->enter("outputs");
  for (Tensor& output : outputs) {
    if (!output.is_contiguous() || !is_exclusive(output)) output = output.clone(MemoryFormat::Contiguous);
  }
  return outputs;
}

// False if the run is still to be done. A plan takes more memory than the interpreter while it is recorded, and in one
// piece, so a lack of it is no error yet.
bool Engine::run_planned(const std::vector<Tensor>& inputs, std::vector<Tensor>& outputs) const {
  PlanCache::Turn turn = plans_.begin(inputs);
  try {
    if (turn.plan != nullptr) {
      if (turn.plan->run(inputs, outputs, turn.workspace)) {
        plans_.end(turn);
        return true;
      }
      plans_.replace(turn, nullptr);
    } else if (turn.records) {
      turn.workspace = {};
      Recording recording(inputs);
      std::vector<Tensor> results = interpret(recording.inputs());
      plans_.replace(turn, recording.finish(results));
      outputs = std::move(results);
      return true;
    }
  } catch (const OutOfMemory&) {
    plans_.replace(turn, nullptr);
  }
  return false;  // which leaves the workspace's memory to the interpreter
}

void Engine::run(const std::vector<Tensor>& inputs, std::vector<Tensor>& outputs) const {
  const NoGradGuard no_grad;
  const bool can_plan = makes_plans_ && anomaly_hooks == nullptr && std::ranges::all_of(inputs, &Tensor::is_cpu);
  if (can_plan && run_planned(inputs, outputs)) return;
  try {
    outputs = interpret(inputs);
  } catch (const OutOfMemory&) {
    if (!plans_.clear()) throw;
    outputs = interpret(inputs);
  }
}

}  // namespace wick::onnx
