// Greedy by size: each buffer, from the largest on, takes the lowest gap among those that live at the same time.
#include "onnx/plan/arena.h"

#include <algorithm>

#include "kernels/buffer.h"
#include "runtime/allocator.h"

namespace wick::onnx {

int64_t lay_out(std::vector<Lifetime>& buffers) {
  const auto room = [](const Lifetime* buffer) {
    return kernels::round_up(std::max<int64_t>(buffer->bytes, 1), CachingAllocator::kAlignment);
  };
  std::vector<Lifetime*> waiting;
  waiting.reserve(buffers.size());
  for (Lifetime& buffer : buffers) waiting.push_back(&buffer);
  std::ranges::sort(
      waiting, [](const Lifetime* a, const Lifetime* b) { return a->bytes != b->bytes ? a->bytes > b->bytes : a < b; });

  std::vector<const Lifetime*> placed;  // by offset
  int64_t total = 0;
  for (Lifetime* buffer : waiting) {
    buffer->offset = 0;
    const int64_t size = room(buffer);
    for (const Lifetime* other : placed) {
      if (other->offset >= buffer->offset + size) break;
      if (other->last < buffer->first || buffer->last < other->first) continue;
      buffer->offset = std::max(buffer->offset, other->offset + room(other));
    }
    placed.insert(std::ranges::upper_bound(placed, buffer->offset, {}, &Lifetime::offset), buffer);
    total = std::max(total, buffer->offset + size);
  }
  return total;
}

}  // namespace wick::onnx
