// Turns a kernel and a recipe for its arguments into one checked benchmark for each variant.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "kernels/kernel.h"
#include "runtime/gpu.h"
#include "runtime/op.h"
#include "wick/system.h"

namespace wick::bench {

// The memory of one call. The same requests in the same order always get the same values, on any device.
class Arrays {
 public:
  explicit Arrays(Device device = {}) : device_(device) {}

  // For what a recipe has to compute first.
  template <class Args>
  void run(const kernels::Kernel<Args>& kernel, const Args& args) const {
    run_kernel(device_, kernel, args);
  }
  // A copy on the device.
  const int64_t* copy_of(const int64_t* values, int64_t count);
  // Uniform in [low, high), rounded toward zero for an integer dtype.
  kernels::Output random(int64_t size, DType dtype, double low = -1, double high = 1);
  // The same, for an array that the kernel writes or updates. These are what is checked.
  kernels::Output result(int64_t size, DType dtype, double low = 0, double high = 1);

  Device device() const { return device_; }
  const std::vector<Tensor>& results() const { return results_; }
  double bytes() const { return bytes_; }

 private:
  Device device_;
  std::vector<Tensor> memory_;
  std::vector<Tensor> results_;
  std::minstd_rand engine_;
  double bytes_ = 0;
};

// A kernel's arguments, bound to it.
struct Call {
  std::function<bool(size_t variant)> can_run;
  std::function<void(size_t variant)> run;  // on a GPU it only queues the work
  // Element i of the only result by the reference, where computing all of them would take minutes. Optional.
  std::function<double(int64_t i)> expected;
};

// What a call's rate is counted in. With no operations it is bytes, and by default those of all its arrays.
struct Work {
  double operations = 0;
  double bytes = 0;
};

struct Case {
  std::string name;
  std::vector<kernels::Backend> backends;  // of the variants, ending with the reference
  Work work;
  std::function<Call(Arrays&)> prepare;
  int64_t samples = 5000;  // about how many elements are checked, if the call has `expected`
  bool rivals = true;      // whether to run more than the fastest variant
  std::string total;       // the name of a figure over several cases, in which this one counts `repeats` times
  int repeats = 1;
};

std::vector<Case>& cases();

// Adds the benchmarks "<kernel>/<label>/<variant>". `recipe` takes Arrays and gives the kernel's arguments.
template <class Args, class Recipe>
Case& add(const kernels::Kernel<Args>& kernel, const std::string& label, Work work, const Recipe& recipe,
          double (*element)(const Args&, int64_t) = nullptr) {
  Case& added = cases().emplace_back(Case{concat(kernel.name, "/", label), {}, work});
  for (const auto& variant : kernel.variants) added.backends.push_back(variant.backend);
  added.prepare = [variants = kernel.variants, recipe, element](Arrays& arrays) {
    const Args args = recipe(arrays);
    const auto run = [=, device = arrays.device()](size_t i) {
      device.is_cuda() ? variants[i].run(cuda::GpuContext(device), args) : variants[i].run(CpuContext(), args);
    };
    Call call = {[=](size_t i) { return variants[i].takes(args); }, run};
    if (element != nullptr) call.expected = [=](int64_t i) { return element(args, i); };
    return call;
  };
  return added;
}

// Hands a device's variants to Google Benchmark. The references are slow, and are timed only if asked for.
void register_cases(Device chosen, bool time_references);

// Whether any variant has differed from its reference.
bool any_mismatch();

double seconds(const std::function<void()>& work);

void add_gemm_cases(Device device);
void add_conv_cases();
void add_attention_cases();
void add_row_cases();
void add_image_cases();
void add_streaming_cases();
void add_decoding_cases();

}  // namespace wick::bench
