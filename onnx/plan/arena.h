// Lays buffers out in one block of memory, where those that are never needed together share their place.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace wick::onnx {

struct Lifetime {
  int64_t bytes = 0;
  size_t first = 0;  // the steps that use it, both included
  size_t last = 0;
  int64_t offset = 0;
};

// Sets the offsets, aligned as the allocator's blocks are, and gives the size of the whole.
int64_t lay_out(std::vector<Lifetime>& buffers);

}  // namespace wick::onnx
