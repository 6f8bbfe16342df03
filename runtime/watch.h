// Where the profiler and anomaly mode look on. Each is reached through a pointer that is null while it is off, so it
// then costs one load, and a program that never turns it on does not link it.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>

#include "kernels/context.h"
#include "kernels/cost.h"
#include "wick/tensor.h"

namespace wick {

struct Node;

// Its address stands for a type. It is not const, or a linker could merge those of several types.
template <class Args>
inline char type_tag = 0;

// A kernel and its arguments, with their types hidden.
struct KernelCall {
  const char* op;
  const char* name;
  Device device;
  const void* kernel;
  const void* args;
  const void* counted_args;  // for `cost`
  const char* args_type;     // a type_tag
  void (*run)(const KernelCall& call, const kernels::Context& context);
  kernels::Cost (*cost)(const KernelCall& call);
};

// Runs a kernel in the context of its device.
void dispatch(const KernelCall& call);

// Times are in nanoseconds.
struct ProfilerHooks {
  void (*run)(const KernelCall& call, const kernels::Context& context);
  int64_t (*now)();
  void (*end_span)(std::string_view name, int64_t start) noexcept;
};
inline std::atomic<const ProfilerHooks*> profiler_hooks = nullptr;

// They throw if they find a NaN.
struct AnomalyHooks {
  void (*forward)(std::string_view op, std::span<const Tensor> inputs, const Tensor& result);
  void (*backward)(const Node& node, std::span<const Tensor> d_outputs, std::span<const Tensor> d_inputs);
  // For the total to which `node` has just added a gradient.
  void (*sum)(const Node& node, const Tensor& total);
};
inline constinit thread_local const AnomalyHooks* anomaly_hooks = nullptr;

// AnomalyGuard(false), which would link the hooks.
class AnomaliesUnseen {
 public:
  AnomaliesUnseen() : before_(std::exchange(anomaly_hooks, nullptr)) {}
  ~AnomaliesUnseen() { anomaly_hooks = before_; }
  AnomaliesUnseen(const AnomaliesUnseen&) = delete;
  AnomaliesUnseen& operator=(const AnomaliesUnseen&) = delete;

 private:
  const AnomalyHooks* before_;
};

}  // namespace wick
