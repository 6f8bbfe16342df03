// Where a plan looks on while it records a run: at each kernel, and at each address that a tensor hands out.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "runtime/watch.h"

namespace wick {

// What an address is for.
enum class Access : uint8_t {
  kInput,   // a kernel will read it
  kOutput,  // a kernel will write it
  kHost,    // the caller reads the values, or fills a new tensor
};

class Recorder {
 public:
  // The kernels from here on belong to this step of the program. The name outlives the recording.
  virtual void enter(std::string_view name) = 0;
  virtual void access(const Tensor& tensor, Access kind) = 0;
  // Told before the kernel runs.
  virtual void launch(const KernelCall& call) = 0;
  // The host has seen that each of these contiguous int64 indices is below `size` or is `ignored`, and nothing else.
  virtual void check_range(const Tensor& indices, int64_t size, std::optional<int64_t> ignored) = 0;

 protected:
  ~Recorder() = default;
};

// Null unless this thread is being recorded.
inline constinit thread_local Recorder* recorder = nullptr;

// data_ptr() for one who only compares addresses, or tells the recorder by other means.
void* first_element(const Tensor& tensor);

// input() and output() for a kernel that takes a plain pointer to int64.
const int64_t* input_indices(const Tensor& tensor);
int64_t* output_indices(const Tensor& tensor);

}  // namespace wick
