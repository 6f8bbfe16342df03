// The DataLoader's order, its workers and its errors.
#include "wick/data/loader.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <stdexcept>
#include <thread>

#include "tests/support/check.h"
#include "wick/data/collate.h"

namespace wick::test {
namespace {

using Batch = std::vector<int64_t>;
using Batches = std::vector<Batch>;
using Loader = data::DataLoader<Batch>;

// Item i is i.
struct Numbers {
  int64_t count = 0;
  std::function<void(int64_t)> on_get = [](int64_t) {};

  int64_t size() const { return count; }
  int64_t get(int64_t index) const {
    on_get(index);
    return index;
  }
};

Loader loader_of(const Numbers& numbers, const data::LoaderOptions& options) {
  return {numbers, [](Batch items) { return items; }, options};
}

Batches epoch_of(Loader& loader) {
  Batches batches;
  for (Batch& batch : loader) batches.push_back(std::move(batch));
  return batches;
}

Batches first_epoch(const Numbers& numbers, const data::LoaderOptions& options) {
  Loader loader = loader_of(numbers, options);
  Batches batches = epoch_of(loader);
  CHECK(loader.size() == std::ssize(batches));
  return batches;
}

// Gives up after ten seconds.
bool reaches(const std::atomic<int>& count, int goal) {
  for (int i = 0; i < 10'000 && count < goal; ++i) std::this_thread::sleep_for(std::chrono::milliseconds(1));
  return count >= goal;
}

TEST_CASE("default_collate batches tensors, numbers and nested tuples") {
  using Item = std::pair<Tensor, std::tuple<int64_t, float>>;
  const auto [rows, numbers] = data::default_collate(std::vector<Item>{{zeros(2), {3, 0.5F}}, {ones(2), {4, 1.5F}}});
  CHECK(equal(rows, tensor({{0.0, 0.0}, {1.0, 1.0}})));
  CHECK(std::get<0>(numbers).dtype() == kInt64);
  CHECK(std::get<1>(numbers).to_vector<float>() == std::vector{0.5F, 1.5F});
  check_throws([] { data::default_collate(std::vector{ones(1), ones(2)}); }, "the shapes differ");
}

TEST_CASE("batches come in order and the last may be dropped") {
  for (const int workers : {0, 3}) {
    CHECK(first_epoch({5}, {.batch_size = 2, .num_workers = workers}) == Batches{{0, 1}, {2, 3}, {4}});
    CHECK(first_epoch({5}, {.batch_size = 2, .drop_last = true, .num_workers = workers}) == Batches{{0, 1}, {2, 3}});
    CHECK(first_epoch({2}, {.batch_size = INT64_MAX, .num_workers = workers}) == Batches{{0, 1}});
    CHECK(first_epoch({2}, {.batch_size = 3, .drop_last = true, .num_workers = workers}).empty());
    CHECK(first_epoch({0}, {.shuffle = true, .num_workers = workers}).empty());
  }
}

TEST_CASE("each seed and epoch has its own permutation") {
  Loader loader = loader_of({50}, {.batch_size = 50, .shuffle = true, .seed = 7});
  const Batch sorted = first_epoch({50}, {.batch_size = 50})[0];
  const Batch first = epoch_of(loader)[0];
  const Batch second = epoch_of(loader)[0];
  CHECK(std::is_permutation(first.begin(), first.end(), sorted.begin(), sorted.end()));
  CHECK(first != sorted);
  CHECK(first != second);
  const Batch next_seed = first_epoch({50}, {.batch_size = 50, .shuffle = true, .seed = 8})[0];
  CHECK(next_seed != first);
  CHECK(next_seed != second);
}

TEST_CASE("workers and their timing do not change the batches") {
  const Numbers uneven{41,
                       [](int64_t index) { std::this_thread::sleep_for(std::chrono::microseconds(index % 5 * 50)); }};
  for (const bool persistent : {false, true}) {
    for (const int workers : {1, 4}) {
      data::LoaderOptions options{.batch_size = 3, .shuffle = true, .seed = 1};
      Loader plain = loader_of({41}, options);
      options.num_workers = options.prefetch_factor = workers;
      options.persistent_workers = options.pin_memory = persistent;
      Loader threaded = loader_of(uneven, options);
      for (int epoch = 0; epoch < 3; ++epoch) CHECK(epoch_of(threaded) == epoch_of(plain));
    }
  }
}

TEST_CASE("seeking resumes an epoch without loading what it skips") {
  for (const int workers : {0, 2}) {
    const data::LoaderOptions options{.batch_size = 2, .shuffle = true, .num_workers = workers};
    Loader unbroken = loader_of({10}, options);
    epoch_of(unbroken);
    const Batches second = epoch_of(unbroken);
    std::atomic<int> loaded = 0;
    Loader resumed = loader_of({10, [&](int64_t) { ++loaded; }}, options);
    resumed.seek(1, 3);
    CHECK(epoch_of(resumed) == Batches{second[3], second[4]});
    CHECK(loaded == 4);
    CHECK(epoch_of(resumed) == epoch_of(unbroken));
    resumed.seek(0, 5);
    CHECK(epoch_of(resumed).empty());
    check_throws([&] { resumed.seek(0, 6); }, "an epoch has 5 batches");
  }
}

TEST_CASE("workers load as far ahead as asked and stop when the loop is left") {
  std::atomic<int> loaded = 0;
  Loader loader = loader_of({100, [&](int64_t) { ++loaded; }},
                            {.num_workers = 2, .prefetch_factor = 3, .persistent_workers = true});
  for (const Batch& batch : loader) {
    CHECK(batch == Batch{0});
    CHECK(reaches(loaded, 7));
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    break;
  }
  CHECK(loaded == 7);
  CHECK(epoch_of(loader) == first_epoch({100}, {}));
}

TEST_CASE("workers run at the same time and persistent ones are reused") {
  for (const bool persistent : {false, true}) {
    std::atomic<int> threads = 0;
    std::atomic<int> arrived = 0;
    const auto meet = [&](int64_t) {
      thread_local bool counted = false;
      if (!std::exchange(counted, true)) ++threads;
      if (!reaches(arrived, arrived++ / 2 * 2 + 2)) throw std::runtime_error("the other worker never came");
    };
    Loader loader = loader_of({2, meet}, {.num_workers = 2, .persistent_workers = persistent});
    for (int epoch = 0; epoch < 3; ++epoch) epoch_of(loader);
    CHECK(threads == (persistent ? 2 : 6));
  }
}

TEST_CASE("an error reaches the caller at its batch and the loader stays usable") {
  for (const int workers : {0, 3}) {
    for (const int64_t broken : {0, 5}) {
      std::atomic<bool> failing = true;
      const auto check = [&](int64_t index) {
        if (failing && index >= broken) throw std::out_of_range(std::to_string(index));
      };
      Loader loader = loader_of({20, check}, {.num_workers = workers, .persistent_workers = true});
      int64_t seen = 0;
      const auto run = [&] {
        for (const Batch& batch : loader) CHECK(batch == Batch{seen++});
      };
      CHECK_THROWS_WITH_AS(run(), std::to_string(broken).c_str(), std::out_of_range);
      CHECK(seen == broken);
      failing = false;
      CHECK(epoch_of(loader).size() == 20);
    }
  }
}

TEST_CASE("a new loop ends the one before it") {
  Loader loader = loader_of({4}, {.num_workers = 2});
  auto old = std::make_unique<Loader::Iterator>(loader.begin());
  Loader::Iterator current = loader.begin();
  check_throws([&] { ++*old; }, "another loop");
  old.reset();
  CHECK(*++current == Batch{1});
}

TEST_CASE("senseless loader options are refused") {
  check_throws([] { loader_of({1}, {.batch_size = 0}); }, "batch_size must be at least 1, not 0");
  check_throws([] { loader_of({1}, {.num_workers = -1}); }, "num_workers must be from 0 to 256");
  check_throws([] { loader_of({1}, {.prefetch_factor = 0}); }, "prefetch_factor must be from 1");
}

}  // namespace
}  // namespace wick::test
