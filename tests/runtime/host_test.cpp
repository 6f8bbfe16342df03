// An allocator and an executor that the host supplies.
#include "wick/host.h"

#include <algorithm>
#include <cstdlib>
#include <map>
#include <thread>

#include "tests/support/check.h"
#include "wick/ops.h"
#include "wick/system.h"

namespace wick {
namespace {

// Keeps books of what it has given out.
struct Ledger {
  Ledger() {
    const auto allocate = [](void* user, size_t bytes, size_t alignment) -> void* {
      auto& self = *static_cast<Ledger*>(user);
      if (bytes > self.largest) return nullptr;
      ++self.requests;
      char* memory = static_cast<char*>(std::aligned_alloc(alignment, bytes)) + self.skew;
      self.held[memory] = bytes;
      return memory;
    };
    const auto release = [](void* user, void* memory, size_t bytes) {
      auto& self = *static_cast<Ledger*>(user);
      if (self.held[memory] == bytes) self.held.erase(memory);
      std::free(static_cast<char*>(memory) - self.skew);
    };
    set_allocator({allocate, release, this});
  }
  ~Ledger() { set_allocator({}); }

  std::map<void*, size_t> held;
  int requests = 0;
  size_t largest = 1 << 24;
  size_t skew = 0;
};

TEST_CASE("a host's allocator gets tensors and scratch, and each block goes back to where it came from") {
  Tensor earlier = randn({200, 200});
  const Tensor expected = matmul(earlier, earlier);
  const int64_t allocated = memory_stats().allocated;
  Ledger ledger;
  Tensor product = matmul(earlier, earlier);
  CHECK(ledger.held == std::map<void*, size_t>{{product.data_ptr(), 160000}});
  CHECK(ledger.requests > 1);
  CHECK(memory_stats().allocated == allocated + 160000);
  CHECK(equal(product, expected));
  earlier = {};
  set_allocator({});
  const Tensor later = ones(5);
  CHECK(ledger.held.size() == 1);
  product = {};
  CHECK(ledger.held.empty());
}

TEST_CASE("a host's allocator is held to the limit and to the alignment, and may refuse") {
  Ledger ledger;
  test::check_throws([] { empty(1 << 25, kUInt8); }, "the host's allocator refused");
  set_memory_limit(memory_stats().reserved + 1024);
  CHECK(empty(1024, kUInt8).numel() == 1024);
  test::check_throws([] { empty(1025, kUInt8); }, "wanted 1088 bytes");
  set_memory_limit(0);
  ledger.skew = 8;
  test::check_throws([] { empty(100); }, "not aligned to 64 bytes");
  CHECK(ledger.held.empty());
  test::check_throws([] { set_allocator({.release = [](void*, void*, size_t) {}}); }, "needs both of its functions");
}

TEST_CASE("a host's executor gives the pool's bits, on new threads or backwards on one") {
  using Work = void (*)(void*, int);
  const auto on_threads = [](void* user, int count, Work work, void* job) {
    static_cast<std::vector<int>*>(user)->push_back(count);
    std::vector<std::jthread> threads;
    threads.reserve(count);
    for (int i = 0; i < count; ++i) threads.emplace_back(work, job, i);
  };
  const auto backwards = [](void* user, int count, Work work, void* job) {
    static_cast<std::vector<int>*>(user)->push_back(count);
    while (count > 0) work(job, --count);
  };
  const int threads = get_num_threads();
  set_num_threads(3);
  const Tensor x = randn({300, 200});
  const auto compute = [&] { return sum(softmax(matmul(x, x.t()) / 200, -1), 0); };
  const Tensor expected = compute();
  for (Executor executor : {Executor{on_threads}, Executor{backwards}}) {
    std::vector<int> counts;
    executor.user = &counts;
    set_executor(executor);
    CHECK(equal(compute(), expected));
    const Tensor tiny = full(1 << 18, 1e-30) * 1e-11;
    CHECK(std::count(tiny.data_ptr<float>(), tiny.data_ptr<float>() + tiny.numel(), 0.0F) == tiny.numel());
    set_executor({});
    REQUIRE(!counts.empty());
    CHECK(*std::min_element(counts.begin(), counts.end()) >= 2);
    CHECK(*std::max_element(counts.begin(), counts.end()) == 3);
    counts.clear();
    CHECK(equal(compute(), expected));
    CHECK(counts.empty());
  }
  set_num_threads(threads);
}

}  // namespace
}  // namespace wick
