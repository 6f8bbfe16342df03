// Makes one chosen allocation fail. This program replaces operator new for that, and so is one of its own.
#pragma once

#include <cstdint>
#include <new>

#include "wick/error.h"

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

// Whether `work` ended with the error that the fault stands for.
template <class Work>
bool fails_under(Memory kind, int64_t number, const Work& work) {
  const Fault fault(kind, number);
  try {
    work();
    return false;
  } catch (const OutOfMemory&) {
    return true;
  } catch (const std::bad_alloc&) {
    return true;
  }
}

}  // namespace wick::test
