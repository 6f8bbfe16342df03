// The caching allocator.
#include "runtime/allocator.h"

#include <cstdlib>
#include <cstring>
#include <random>

#include "tests/support/check.h"
#include "wick/ops.h"

namespace wick {
namespace {

constexpr CachingAllocator::Source kHeap{
    [](int64_t bytes) { return std::aligned_alloc(CachingAllocator::kAlignment, bytes); },
    [](void* segment, int64_t /*bytes*/) { std::free(segment); }};

TEST_CASE("random requests get aligned blocks that never overlap, and all memory comes back") {
  struct Held {
    char* data;
    size_t bytes;
    char mark;
  };
  CachingAllocator allocator(kHeap);
  std::mt19937 random(1);
  std::vector<Held> held;
  for (int step = 0; step < 5000 || !held.empty(); ++step) {
    if (step < 5000 && (held.empty() || random() % 100 < 52)) {
      const size_t bytes = random() % (size_t{1} << (random() % 18));
      held.push_back(
          {static_cast<char*>(allocator.allocate(static_cast<int64_t>(bytes))), bytes, static_cast<char>(step)});
      REQUIRE(reinterpret_cast<uintptr_t>(held.back().data) % CachingAllocator::kAlignment == 0);
      std::memset(held.back().data, held.back().mark, bytes);
    } else {
      std::swap(held[random() % held.size()], held.back());
      const Held& block = held.back();
      REQUIRE(std::string_view(block.data, block.bytes) == std::string(block.bytes, block.mark));
      allocator.release(block.data);
      held.pop_back();
    }
    if (step % 1000 == 0) allocator.empty_cache();
  }
  CHECK(allocator.stats().allocated == 0);
  allocator.empty_cache();
  CHECK(allocator.stats().reserved == 0);
}

TEST_CASE("a large block is split for small requests, which merge again when freed") {
  CachingAllocator allocator(kHeap);
  allocator.release(allocator.allocate(8 << 20));
  void* pieces[] = {allocator.allocate(1 << 20), allocator.allocate(3 << 20), allocator.allocate(2 << 20)};
  for (const int i : {0, 2, 1}) allocator.release(pieces[i]);
  allocator.release(allocator.allocate(8 << 20));
  CHECK(allocator.stats().system_allocations == 1);
}

TEST_CASE("the memory limit gives up the cache first, then fails and leaves everything usable") {
  empty_cache();
  const int64_t limit = memory_stats().reserved + (10 << 20);
  set_memory_limit(limit);
  reset_peak_memory_stats();
  empty(6 << 20, kUInt8);
  const Tensor kept = ones(8 << 20, kUInt8);
  test::check_throws([] { empty(4 << 20, kUInt8); }, "and the limit is " + std::to_string(limit));
  CHECK((kept[5] + 1).item<int64_t>() == 2);
  CHECK(memory_stats().peak_reserved <= limit);
  set_memory_limit(0);
}

}  // namespace
}  // namespace wick
