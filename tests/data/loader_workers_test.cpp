// What a loader's threads must not change: the random numbers of a run, and the life of a forked child.
#include <atomic>
#include <optional>
#include <set>
#include <thread>

#include "tests/support/forked.h"
#include "wick/data/loader.h"
#include "wick/ops.h"
#include "wick/random.h"

namespace wick::test {
namespace {

using Values = std::vector<double>;
using Loader = data::DataLoader<Values>;

Loader loader_of(const std::function<double(int64_t)>& get, const data::LoaderOptions& options) {
  struct Items {
    std::function<double(int64_t)> get;
    static int64_t size() { return 12; }
  };
  return {Items{get}, [](Values items) { return items; }, options};
}

double noise(int64_t /*index*/) { return rand(1, kFloat64).item<double>(); }
double number(int64_t index) { return static_cast<double>(index); }

Values epoch_of(Loader& loader) {
  Values all;
  for (const Values& batch : loader) all.insert(all.end(), batch.begin(), batch.end());
  return all;
}

// Two epochs of batches, each followed by a dropout mask. The first is left early, while workers have loaded ahead.
Values noisy_run(uint64_t seed, int workers) {
  manual_seed(seed);
  Loader loader = loader_of(noise, {.batch_size = 2, .shuffle = true, .num_workers = workers});
  Values all;
  for (const int batches : {2, 6}) {
    int taken = 0;
    for (const Values& batch : loader) {
      const Values mask = dropout(ones(8)).to_vector<double>();
      all.insert(all.end(), batch.begin(), batch.end());
      all.insert(all.end(), mask.begin(), mask.end());
      if (++taken == batches) break;
    }
  }
  return all;
}

TEST_CASE("a dataset that draws gives the same batches and dropout masks for any number of workers") {
  const Values expected = noisy_run(5, 0);
  for (const int workers : {0, 1, 2, 2, 5}) CHECK(noisy_run(5, workers) == expected);
  CHECK(noisy_run(6, 2)[0] != expected[0]);
}

TEST_CASE("each batch, epoch, loader and rank draws numbers of its own") {
  manual_seed(5);
  std::set<double> seen;
  for (int made = 0; made < 2; ++made) {
    Loader loader = loader_of(noise, {.batch_size = 3, .num_workers = 2});
    for (int epoch = 0; epoch < 2; ++epoch) {
      for (const double value : epoch_of(loader)) seen.insert(value);
    }
  }
  CHECK(seen.size() == 4 * 12);

  const auto rank = [](int64_t item) {
    manual_seed(5);
    Loader loader = loader_of(noise, {.sampler = [item](int64_t) { return std::vector{item}; }});
    return epoch_of(loader);
  };
  CHECK(rank(0) != rank(1));
}

TEST_CASE("seek() resumes a dataset's draws, and a loader leaves the default generator alone") {
  manual_seed(5);
  Loader whole = loader_of(noise, {.batch_size = 3, .shuffle = true});
  epoch_of(whole);
  const Values second = epoch_of(whole);
  CHECK(default_generator().state() == Generator::State{.seed = 5});

  manual_seed(5);
  Loader resumed = loader_of(noise, {.batch_size = 3, .shuffle = true, .num_workers = 2});
  resumed.seek(1, 2);
  CHECK(epoch_of(resumed) == Values(second.begin() + 6, second.end()));
}

TEST_CASE("a forked child can destroy or use a loader with persistent workers") {
  NEEDS_FORK;
  std::optional loader = loader_of(number, {.batch_size = 2, .num_workers = 2, .persistent_workers = true});
  const Values expected = epoch_of(*loader);
  CHECK(holds_in_child([&] { return loader.reset(), true; }));
  CHECK(holds_in_child([&] {
    const bool same = epoch_of(*loader) == expected;
    loader.reset();
    return same;
  }));
  CHECK(epoch_of(*loader) == expected);
}

TEST_CASE("a child that is forked while a worker loads can finish the epoch, or leave it") {
  NEEDS_FORK;
  std::atomic<bool> inside = false;
  std::atomic<bool> held = true;
  const auto get = [&](int64_t index) {
    if (index == 1) inside = true;
    while (index == 1 && held) std::this_thread::yield();
    return number(index);
  };
  Loader loader = loader_of(get, {.num_workers = 2});
  std::optional batch = loader.begin();
  while (!inside) std::this_thread::yield();
  const auto finishes = [&] {
    held = false;
    Values all;
    for (; *batch != loader.end(); ++*batch) all.push_back((*batch)->front());
    return all == arange(12).to_vector<double>();
  };
  CHECK(holds_in_child([&] { return batch.reset(), true; }));
  CHECK(holds_in_child(finishes));
  CHECK(finishes());
}

}  // namespace
}  // namespace wick::test
