// DistributedSampler, alone and in a loader.
#include "wick/data/sampler.h"

#include <set>

#include "tests/support/check.h"
#include "wick/data/loader.h"

namespace wick::test {
namespace {

using data::DistributedSampler;
using Items = std::vector<int64_t>;

TEST_CASE("sampler: ranks take turns, and the first items fill the last round") {
  CHECK(DistributedSampler(7, {.rank = 1, .world_size = 3, .shuffle = false})(0) == Items{1, 4, 0});
  CHECK(DistributedSampler(7, {.rank = 0, .world_size = 3, .shuffle = false, .drop_last = true})(0) == Items{0, 3});
  CHECK(DistributedSampler(2, {.rank = 4, .world_size = 5, .shuffle = false})(0) == Items{0});
  CHECK(DistributedSampler(0, {.world_size = 2})(0).empty());
  check_throws([] { DistributedSampler(3, {.rank = 2, .world_size = 2}); }, "no rank 2");
}

TEST_CASE("sampler: the ranks' loaders together see each item, in a new order each epoch") {
  struct Numbers {
    static int64_t size() { return 20; }
    static int64_t get(int64_t index) { return index; }
  };
  const auto loader = [](const data::LoaderOptions& options) {
    return data::DataLoader(
        Numbers(), [](Items items) { return items; }, options);
  };
  Items epochs[2];
  for (int rank = 0; rank < 3; ++rank) {
    auto batches = loader({.batch_size = 4, .sampler = DistributedSampler(20, {.rank = rank, .world_size = 3})});
    CHECK(batches.size() == 2);
    for (Items& seen : epochs) {
      for (const Items& batch : batches) seen.insert(seen.end(), batch.begin(), batch.end());
    }
  }
  for (const Items& seen : epochs) CHECK((seen.size() == 21 && std::set(seen.begin(), seen.end()).size() == 20));
  CHECK(epochs[0] != epochs[1]);
  check_throws([&] { loader({.sampler = DistributedSampler(21, {})}).begin(); }, "item 20 of a dataset of 20");
  check_throws([&] { loader({.shuffle = true, .sampler = DistributedSampler(20, {})}); }, "shuffle must be off");
}

}  // namespace
}  // namespace wick::test
