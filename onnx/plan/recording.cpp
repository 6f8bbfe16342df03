// Follows which buffers vary, and keeps the steps that make them.
#include "onnx/plan/recording.h"

#include <algorithm>
#include <cstring>

#include "onnx/plan/arena.h"
#include "onnx/plan/arguments.h"
#include "wick/factories.h"

namespace wick::onnx {
namespace {

// A long loop would take more memory as a plan than its kernels gain, and lay_out() is quadratic.
constexpr size_t kMostSteps = 16384;

// A guard starts with the pointer to what it tests.
struct SameBytes {
  bool holds() const { return std::memcmp(values, expected, size) == 0; }

  const void* values = nullptr;
  size_t size = 0;
  char expected[2 * sizeof(int64_t) * kMaxDims] = {};  // enough for any list of sizes or pads
};

struct InRange {
  bool holds() const {
    return std::all_of(values, values + count, [&](int64_t i) { return (i >= 0 && i < size) || i == ignored; });
  }

  const int64_t* values = nullptr;
  int64_t count = 0;
  int64_t size = 0;
  std::optional<int64_t> ignored;
};

void give_up() { recorder = nullptr; }

Tensor copy_with_strides(const Tensor& tensor) {
  const Layout& layout = tensor.impl().layout;
  const Tensor memory = empty(layout.extent(), tensor.dtype());
  std::memcpy(first_element(memory), first_element(tensor), memory.nbytes());
  return make_tensor({memory.impl().storage, {layout.sizes, layout.strides}, tensor.dtype()});
}

}  // namespace

Recording::Recording(const std::vector<Tensor>& inputs) {
  for (const Tensor& input : inputs) {
    Buffer& buffer = buffers_[buffer_of(inputs_.emplace_back(copy_with_strides(input)))];
    buffer.base = inputs_.size();
    set_varying(buffer);
  }
  recorder = this;
}

// A Storage may lie where a dead one did.
size_t Recording::buffer_of(const Tensor& tensor) {
  const std::shared_ptr<Storage>& storage = tensor.impl().storage;
  const auto [entry, is_new] = by_storage_.try_emplace(storage.get());
  if (is_new || buffers_[entry->second].storage.expired()) {
    entry->second = buffers_.size();
    buffers_.push_back({.storage = storage, .held = storage, .bytes = storage->bytes});
  }
  return entry->second;
}

void Recording::set_varying(Buffer& buffer) {
  buffer.varies = true;
  buffer.held = nullptr;
}

// An address that no kernel took was used on the host.
void Recording::enter(std::string_view name) {
  for (const size_t id : lent_) {
    Buffer& buffer = buffers_[id];
    if (!std::exchange(buffer.awaits_kernel, false)) continue;
    if (buffer.varies) give_up();
    buffer.was_on_host = true;
  }
  lent_.clear();
  by_address_.clear();
  node_ = name;
  if (!draws_.empty() || buffers_.size() > 4 * kMostSteps) give_up();
}

void Recording::access(const Tensor& tensor, Access kind) {
  if (!tensor.is_cpu() || tensor.is_sparse()) return give_up();
  const size_t id = buffer_of(tensor);
  Buffer& buffer = buffers_[id];
  const auto [entry, is_new] = by_address_.try_emplace(static_cast<const char*>(tensor.impl().storage->data), id);
  if (is_new || std::exchange(entry->second, id) != id) lent_.push_back(id);
  buffer.is_writable = buffer.is_writable || kind != Access::kInput;
  const auto bytes = static_cast<size_t>(tensor.impl().layout.extent() * tensor.element_size());
  if (bytes == 0) return;
  if (kind != Access::kHost) {
    buffer.awaits_kernel = true;
  } else if (!buffer.varies) {
    buffer.was_on_host = true;
  } else if (SameBytes guard{.size = bytes}; bytes <= sizeof(guard.expected)) {
    std::memcpy(guard.expected, first_element(tensor), bytes);
    add_guard(tensor, guard);
  } else {
    give_up();
  }
}

void Recording::check_range(const Tensor& indices, int64_t size, std::optional<int64_t> ignored) {
  if (!buffers_[buffer_of(indices)].varies) return;
  add_guard(indices, InRange{.count = indices.numel(), .size = size, .ignored = ignored});
}

template <class Guard>
void Recording::add_guard(const Tensor& tensor, const Guard& guard) {
  const int64_t offset = static_cast<char*>(first_element(tensor)) - static_cast<char*>(tensor.impl().storage->data);
  const auto holds = [](const void* args) { return static_cast<const Guard*>(args)->holds(); };
  add_step({{.holds = holds}, {{0, buffer_of(tensor), offset, false}}, true}, &guard, sizeof(guard));
}

// The place in a tensor whose address the present node has asked for.
std::optional<Recording::Use> Recording::use_at(const char* address) {
  for (auto after = by_address_.upper_bound(address); after != by_address_.begin();) {
    const auto [begin, id] = *--after;
    if (buffers_[id].storage.expired()) {
      after = by_address_.erase(after);
      continue;
    }
    const uintptr_t offset = reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(begin);
    if (offset > static_cast<uintptr_t>(buffers_[id].bytes)) break;
    return Use{.buffer = id, .offset = static_cast<int64_t>(offset)};
  }
  return {};
}

void Recording::launch(const KernelCall& call) {
  const ArgumentLayout* layout = layout_of(call);
  if (layout == nullptr || !call.device.is_cpu()) return give_up();
  Step step{{.call = call}};
  for (const auto& [position, is_const] : layout->pointers) {
    const char* address = nullptr;
    std::memcpy(static_cast<void*>(&address), static_cast<const char*>(call.args) + position, sizeof(address));
    if (address == nullptr) continue;
    const std::optional<Use> use = use_at(address);
    if (!use) return give_up();
    Buffer& buffer = buffers_[use->buffer];
    buffer.awaits_kernel = false;
    step.uses.push_back({position, use->buffer, use->offset, !is_const && buffer.is_writable});
    step.is_kept = step.is_kept || buffer.varies;
  }
  for (const Use& use : step.uses) {
    if (!use.writes) continue;
    buffers_[use.buffer].written_to = steps_.size() + 1;
    if (step.is_kept) set_varying(buffers_[use.buffer]);
  }
  add_step(std::move(step), call.args, layout->size);
}

void Recording::add_step(Step step, const void* args, size_t size) {
  if (steps_.size() == kMostSteps) return give_up();
  step.step.node = node_;
  step.step.args_begin = arguments_.size();
  step.step.args_size = size;
  arguments_.insert(arguments_.end(), static_cast<const char*>(args), static_cast<const char*>(args) + size);
  steps_.push_back(std::move(step));
}

// A buffer that varies is made anew in each run, so all steps that write it stay, as the one that zeroes it before a
// part is filled in. And a constant that changes after a kept step has read it must be made anew too.
void Recording::keep_needed_steps() {
  for (bool changed = true; std::exchange(changed, false);) {
    for (size_t i = steps_.size(); i-- > 0;) {
      Step& step = steps_[i];
      const auto writes_varying = [&](const Use& use) { return use.writes && buffers_[use.buffer].varies; };
      step.is_kept = step.is_kept || std::ranges::any_of(step.uses, writes_varying);
      if (!step.is_kept) continue;
      for (const Use& use : step.uses) {
        Buffer& buffer = buffers_[use.buffer];
        if (buffer.varies || buffer.written_to <= i) continue;
        set_varying(buffer);
        changed = true;
      }
    }
  }
}

std::shared_ptr<const Plan> Recording::finish(const std::vector<Tensor>& outputs) {
  enter({});
  if (std::exchange(recorder, nullptr) == nullptr) return nullptr;
  for (size_t i = 0; i < outputs.size(); ++i) {
    Buffer& buffer = buffers_[buffer_of(outputs[i])];
    buffer.base = 1 + inputs_.size() + i;
    if (buffer.written_to == 0 && buffer.bytes > 0) return nullptr;
    set_varying(buffer);
  }
  keep_needed_steps();
  for (const Buffer& buffer : buffers_) {
    // Kernels alone must make it, and nobody may keep it. Nor may they change an input.
    if (buffer.varies && (buffer.was_on_host || (buffer.base == 0 && !buffer.storage.expired()))) return nullptr;
    if (buffer.base > 0 && buffer.base <= inputs_.size() && buffer.written_to > 0) return nullptr;
  }
  const std::shared_ptr<Plan> plan = assemble();
  if (plan == nullptr) return nullptr;
  for (const Tensor& output : outputs) plan->results.push_back({output.sizes(), output.dtype()});
  return plan;
}

std::shared_ptr<Plan> Recording::assemble() {
  std::erase_if(steps_, [](const Step& step) { return !step.is_kept; });
  auto plan = std::make_shared<Plan>();
  std::vector<Lifetime> lifetimes;
  std::unordered_map<size_t, size_t> lifetime_of;
  for (size_t i = 0; i < steps_.size(); ++i) {
    for (const Use& use : steps_[i].uses) {
      Buffer& buffer = buffers_[use.buffer];
      if (buffer.varies && buffer.base == 0) {
        const auto [entry, is_new] = lifetime_of.try_emplace(use.buffer, lifetimes.size());
        if (is_new) lifetimes.push_back({.bytes = buffer.bytes, .first = i});
        lifetimes[entry->second].last = i;
      } else if (buffer.held != nullptr) {
        if (!buffer.held->from_allocator && !buffer.held->deleter) return nullptr;  // from_blob() of what may be gone
        if (buffer.held.use_count() == 1) plan->folded_bytes += buffer.bytes;
        plan->constants.push_back(std::move(buffer.held));
      }
    }
  }
  plan->arena_bytes = lay_out(lifetimes);

  for (const Step& recorded : steps_) {
    for (const Use& use : recorded.uses) {
      const Buffer& buffer = buffers_[use.buffer];
      if (!buffer.varies) continue;
      const int64_t start = buffer.base == 0 ? lifetimes[lifetime_of.at(use.buffer)].offset : 0;
      plan->relocations.push_back({use.position, buffer.base, start + use.offset});
    }
    Plan::Step& step = plan->steps.emplace_back(recorded.step);
    const char* args = arguments_.data() + std::exchange(step.args_begin, plan->arguments.size());
    plan->arguments.insert(plan->arguments.end(), args, args + step.args_size);
    step.relocations_end = plan->relocations.size();
  }
  return plan;
}

}  // namespace wick::onnx
