// Makes the arguments of a row, in any dtype and layout and on any device, and runs an op forward and backward on them.
#pragma once

#include <cstdint>
#include <vector>

#include "tests/ops/table.h"

namespace wick::test {

// How an argument lies in memory.
enum class Layout : uint8_t {
  kContiguous,
  kReversed,   // the first dimension is the one with stride 1
  kStepped,    // an offset, and a gap after each element
  kPadded,     // an offset, and a gap after each row
  kBroadcast,  // the first dimension has stride 0
};
const char* to_string(Layout layout);

// A GPU if this build has one, and otherwise the CPU.
Device tested_device();

// Contiguous CPU tensors of random values, which depend on the arguments alone and suit `layout`.
Tensors draw(const Sample& sample, DType dtype, Layout layout = Layout::kContiguous, uint64_t seed = 0);

// Copies on `device` in `layout`. The gaps hold NaN, to show up a kernel that reads them.
Tensors arrange(In tensors, Layout layout, Device device);

// The tensors, with the floating-point ones converted to `dtype`.
Tensors converted(In tensors, DType dtype);

// Calls an op from the seed that the references assume.
Tensor run(const Call& call, In inputs);

// New handles to the same data, of which the floating-point ones collect a gradient.
Tensors leaves(In tensors);

// Runs backward from `output`, and takes the gradient of each floating-point leaf, or zeros if it got none.
Tensors gradients(const Tensor& output, const Tensor& upstream, In leaves, bool create_graph = false);

Array to_array(const Tensor& tensor);
Tensor to_tensor(const Array& array);

}  // namespace wick::test
