// A memory limit for part of a test.
#pragma once

#include "wick/system.h"

namespace wick::test {

// While it lives, tensors may take so many bytes more than they hold now.
class SpareMemory {
 public:
  explicit SpareMemory(int64_t more_bytes) {
    empty_cache();
    set_memory_limit(memory_stats().reserved + more_bytes);
  }
  ~SpareMemory() { set_memory_limit(0); }
  SpareMemory(const SpareMemory&) = delete;
  SpareMemory& operator=(const SpareMemory&) = delete;
};

}  // namespace wick::test
