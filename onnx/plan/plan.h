// The kernels that a graph runs on inputs of given shapes, ready to run again with no tensor and no allocation.
#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <vector>

#include "runtime/tensor_impl.h"
#include "runtime/watch.h"

namespace wick::onnx {

// The memory of one run. It grows to what the plans that it has served need.
struct Workspace {
  Tensor arena;
  Tensor scratch;
  std::vector<char*> bases;
};

struct Plan {
  // A kernel, or a guard: the test that a value on which the host has acted is as it was in the recording.
  struct Step {
    std::string_view node;
    KernelCall call{};
    bool (*holds)(const void* args) = nullptr;
    size_t args_begin = 0;  // in `arguments`
    size_t args_size = 0;
    size_t relocations_end = 0;  // they begin where those of the step before end
  };

  // A pointer among a step's arguments that differs from run to run. Those to constants stay as they were recorded.
  struct Relocation {
    size_t position;
    size_t base;  // 0 for the arena, then each input, then each output
    int64_t offset;
  };

  struct Result {
    Shape shape;
    DType dtype;
  };

  // The inputs have the layouts of the recorded ones. False if a guard does not hold, and then the values of the
  // outputs are unset.
  bool run(const std::vector<Tensor>& inputs, std::vector<Tensor>& outputs, Workspace& workspace) const;

  std::vector<Step> steps;
  std::vector<char> arguments;
  std::vector<Relocation> relocations;
  std::vector<Result> results;
  std::vector<std::shared_ptr<Storage>> constants;
  int64_t folded_bytes = 0;  // of the constants that this plan alone holds
  int64_t arena_bytes = 0;
};

}  // namespace wick::onnx
