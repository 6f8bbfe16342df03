// Makes one chosen allocation fail. This program replaces operator new for that, and so is one of its own.
#pragma once

#include <cstdint>

namespace wick::test {

enum class Memory : uint8_t {
  kHeap,     // operator new, which the caching allocator also uses for its tables
  kTensors,  // tensors and kernel scratch
};

// While it lives, the allocation of this kind and number on this thread fails, counting from 0. The others succeed.
class Fault {
 public:
  Fault(Memory kind, int64_t number);
  ~Fault();
  Fault(const Fault&) = delete;
  Fault& operator=(const Fault&) = delete;

  // Whether the latest fault got to its allocation.
  static bool struck();
};

// Blocks from operator new that have not been deleted.
int64_t live_heap_blocks();

}  // namespace wick::test
