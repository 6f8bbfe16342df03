// Where the pointers lie in a kernel's arguments, so that a plan can aim them at other memory.
#pragma once

#include <cstddef>
#include <vector>

#include "runtime/watch.h"

namespace wick::onnx {

inline constexpr size_t kLargestArguments = 2048;

struct ArgumentLayout {
  struct Pointer {
    size_t position;  // in bytes
    bool is_const;
  };
  const char* type;  // as KernelCall::args_type
  size_t size;
  std::vector<Pointer> pointers;
};

// Null for a kernel that is not replayed.
const ArgumentLayout* layout_of(const KernelCall& call);

}  // namespace wick::onnx
