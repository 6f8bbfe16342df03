// Walks through items in batches that shrink until they fit in memory.
#pragma once

#include <algorithm>
#include <cstdint>

#include "wick/error.h"

namespace wick::models {

// Calls run(first, size) for consecutive batches of up to `most` items. One that runs out of memory must leave no
// result behind, as it is run again in halves.
template <class Run>
void in_batches(int64_t count, int64_t most, const Run& run) {
  for (int64_t first = 0; first < count;) {
    const int64_t size = std::min(most, count - first);
    try {
      run(first, size);
      first += size;
    } catch (const OutOfMemory&) {
      if (size == 1) throw;
      most = (size + 1) / 2;
    }
  }
}

}  // namespace wick::models
