// Replays a plan.
#include "onnx/plan/plan.h"

#include <algorithm>
#include <cstring>
#include <optional>

#include "onnx/plan/arguments.h"
#include "runtime/allocator.h"
#include "runtime/cpu_context.h"
#include "runtime/recorder.h"
#include "wick/factories.h"
#include "wick/profiler.h"

namespace wick::onnx {
namespace {

char* start_of(const Tensor& tensor) { return tensor.defined() ? static_cast<char*>(first_element(tensor)) : nullptr; }
int64_t size_of(const Tensor& bytes) { return bytes.defined() ? bytes.numel() : 0; }

void grow(Tensor& memory, int64_t bytes) {
  if (size_of(memory) >= bytes) return;
  memory = Tensor();
  memory = empty(bytes, kUInt8);
}

// Serves the kernels' scratch from a stack. What does not fit comes from the allocator, and is noted for the next run.
class ReplayContext final : public kernels::Context {
 public:
  explicit ReplayContext(const Tensor& scratch) : stack_(start_of(scratch)), room_(size_of(scratch)) {}

  int workers() const override { return cpu_.workers(); }
  void run(int64_t count, kernels::Job job) const override { cpu_.run(count, job); }
  kernels::Backend preferred() const override { return cpu_.preferred(); }
  bool supports(kernels::Backend backend) const override { return cpu_.supports(backend); }
  const kernels::Gpu* gpu() const override { return nullptr; }

  void* allocate(int64_t bytes) const override {
    if (depth_ == std::size(blocks_) || bytes < 0) return cpu_.allocate(bytes);
    const int64_t begin = depth_ > 0 ? blocks_[depth_ - 1].end : 0;
    const bool fits = std::max<int64_t>(bytes, 1) <= room_ - begin;
    void* memory = fits ? stack_ + begin : cpu_.allocate(bytes);
    const int64_t end = begin + kernels::round_up(std::max<int64_t>(bytes, 1), CachingAllocator::kAlignment);
    blocks_[depth_++] = {memory, end, fits};
    wanted_ = std::max(wanted_, end);
    return memory;
  }

  void release(void* memory) const noexcept override {
    Block* block = std::ranges::find(blocks_, blocks_ + depth_, memory, &Block::memory);
    if (block == blocks_ + depth_) return cpu_.release(memory);
    if (!block->is_on_stack) cpu_.release(memory);
    block->memory = nullptr;
    while (depth_ > 0 && blocks_[depth_ - 1].memory == nullptr) --depth_;
  }

  int64_t wanted() const { return wanted_; }

 private:
  struct Block {
    void* memory;  // null once it is released
    int64_t end;
    bool is_on_stack;
  };

  CpuContext cpu_;
  char* stack_;
  int64_t room_;
  mutable Block blocks_[16] = {};
  mutable size_t depth_ = 0;
  mutable int64_t wanted_ = 0;
};

bool can_take(const Tensor& output, const Plan::Result& result, const std::vector<Tensor>& inputs) {
  return output.defined() && output.is_cpu() && output.dtype() == result.dtype && output.sizes() == result.shape &&
         output.is_contiguous() && is_exclusive(output) && !output.requires_grad() &&
         std::ranges::none_of(inputs, [&](const Tensor& input) { return may_overlap(input, output); });
}

bool run_steps(const Plan& plan, const std::vector<Tensor>& inputs, const std::vector<Tensor>& outputs,
               Workspace& workspace) {
  grow(workspace.arena, plan.arena_bytes);
  std::vector<char*>& bases = workspace.bases;
  bases.assign(1, start_of(workspace.arena));
  for (const Tensor& tensor : inputs) bases.push_back(start_of(tensor));
  for (const Tensor& tensor : outputs) bases.push_back(static_cast<char*>(output(tensor).data));

  const ReplayContext context(workspace.scratch);
  const ProfilerHooks* profiler = profiler_hooks.load(std::memory_order_relaxed);
  std::optional<ProfileSpan> span;
  const char* node = nullptr;
  alignas(64) char args[kLargestArguments];
  size_t next = 0;
  for (const Plan::Step& step : plan.steps) {
    std::memcpy(args, plan.arguments.data() + step.args_begin, step.args_size);
    for (; next < step.relocations_end; ++next) {
      const Plan::Relocation& relocation = plan.relocations[next];
      const char* pointer = bases[relocation.base] + relocation.offset;
      std::memcpy(args + relocation.position, static_cast<const void*>(&pointer), sizeof(pointer));
    }
    if (step.holds != nullptr) {
      if (!step.holds(args)) return false;
      continue;
    }
    KernelCall call = step.call;
    call.args = call.counted_args = args;
    if (profiler != nullptr && std::exchange(node, step.node.data()) != step.node.data()) span.emplace(step.node);
    (profiler != nullptr ? profiler->run : call.run)(call, context);
  }
  try {
    grow(workspace.scratch, context.wanted());
  } catch (const OutOfMemory&) {
    // The run is done, and the next can take its scratch as this one did.
  }
  return true;
}

}  // namespace

bool Plan::run(const std::vector<Tensor>& inputs, std::vector<Tensor>& outputs, Workspace& workspace) const {
  const auto is_usable = [&](size_t i) { return i < outputs.size() && can_take(outputs[i], results[i], inputs); };
  size_t usable = 0;
  while (usable < results.size() && is_usable(usable)) ++usable;
  if (usable == results.size() && usable == outputs.size()) return run_steps(*this, inputs, outputs, workspace);

  // The old outputs may be the inputs, and so live to the end.
  std::vector<Tensor> fresh;
  fresh.reserve(results.size());
  for (size_t i = 0; i < results.size(); ++i) {
    fresh.push_back(is_usable(i) ? outputs[i] : empty(results[i].shape, results[i].dtype));
  }
  if (!run_steps(*this, inputs, fresh, workspace)) return false;
  outputs = std::move(fresh);
  return true;
}

}  // namespace wick::onnx
