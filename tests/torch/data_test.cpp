// The ranks' samplers as LibTorch has them, and loaders whose workers change nothing but the speed.
#include <doctest/doctest.h>
#include <torch/torch.h>

#include <atomic>
#include <random>
#include <sstream>

#include "tests/support/forked.h"

namespace {

namespace data = torch::data;
using data::samplers::DistributedRandomSampler;
using data::samplers::DistributedSequentialSampler;
using Indices = std::vector<size_t>;
using wick::test::holds_in_child;

struct Computed : data::Dataset<Computed, double> {
  explicit Computed(std::function<double(size_t)> given) : function(std::move(given)) {}
  double get(size_t index) override { return function(index); }
  std::optional<size_t> size() const override { return 12; }

  std::function<double(size_t)> function;
};

template <class From, class To>
void transfer(const From& from, To& to) {
  std::stringstream stream;
  torch::save(from, stream);
  torch::load(to, stream);
}

}  // namespace

TEST_CASE("DistributedSequentialSampler gives each rank a run of indices") {
  CHECK(DistributedSequentialSampler(10, 2, 0).next(9) == Indices{0, 1, 2, 3, 4});
  CHECK(DistributedSequentialSampler(7, 3, 2).next(9) == Indices{6, 0, 1});
  CHECK(DistributedSequentialSampler(7, 3, 2, false).next(9) == Indices{4, 5});
  CHECK(DistributedSequentialSampler(1, 3, 2).next(9) == Indices{0});
  CHECK(!DistributedSequentialSampler(0, 3, 2).next(9));
  DistributedSequentialSampler second(10, 2, 1);
  second.next(2);
  CHECK(second.index() == 7);
}

TEST_CASE("DistributedRandomSampler deals out the standard library's shuffle of its epoch") {
  Indices all{0, 1, 2, 3, 4, 5, 6, 0, 1};
  std::shuffle(all.begin(), all.end(), std::mt19937(4));
  DistributedRandomSampler sampler(7, 3, 1);
  sampler.set_epoch(4);
  sampler.reset();
  CHECK(sampler.next(9) == Indices(all.begin() + 3, all.begin() + 6));
}

TEST_CASE("a loaded sampler keeps the saved epoch and size") {
  DistributedRandomSampler saved(20, 2, 1);
  saved.set_epoch(3);
  DistributedRandomSampler loaded(20, 2, 1);
  transfer(saved, loaded);
  CHECK(loaded.epoch() == 3);

  data::samplers::RandomSampler random(0);
  transfer(data::samplers::RandomSampler(5), random);
  random.reset();
  CHECK(random.next(9).value_or(Indices()).size() == 5);
}

TEST_CASE("torch's loader gives the same draws and dropout masks for any number of workers") {
  const Computed noise([](size_t index) {
    const torch::Generator usual = index % 2 == 0 ? torch::Generator() : at::detail::getDefaultCPUGenerator();
    return torch::rand({1}, usual, torch::kDouble).item<double>();
  });
  const auto run = [&](size_t workers) {
    const auto loader = data::make_data_loader(noise, data::DataLoaderOptions(2).workers(workers));
    std::vector<double> all;
    for (int epoch = 0; epoch < 2; ++epoch) {
      for (const auto& batch : *loader) {
        all.insert(all.end(), batch.begin(), batch.end());
        all.push_back((torch::dropout(torch::rand(8), 0.5, true) + 1).sum().item<double>());
      }
    }
    return all;
  };
  torch::manual_seed(5);
  const torch::Tensor state = at::detail::getDefaultCPUGenerator().get_state();
  const std::vector<double> expected = run(0);
  CHECK(std::set(expected.begin(), expected.end()).size() == expected.size());
  for (const size_t workers : {0, 1, 2, 2, 5}) {
    torch::manual_seed(5);
    CHECK(run(workers) == expected);
  }
  torch::Generator(at::detail::getDefaultCPUGenerator()).set_state(state);
  CHECK(run(2) == expected);
}

TEST_CASE("a child that is forked while torch's loader works can finish the epoch, or drop the loader") {
  NEEDS_FORK;
  std::atomic<bool> inside = false;
  std::atomic<bool> held = true;
  const Computed slow([&](size_t index) {
    inside = true;
    while (held) std::this_thread::yield();
    return static_cast<double>(index);
  });
  auto loader = data::make_data_loader(slow, data::DataLoaderOptions().workers(1));
  auto batch = loader->begin();
  while (!inside) std::this_thread::yield();
  const auto finishes = [&] {
    held = false;
    double total = 0;
    for (; batch != loader->end(); ++batch) total += batch->front();
    return total == 66;
  };
  CHECK(holds_in_child([&] { return loader.reset(), true; }));
  CHECK(holds_in_child(finishes));
  CHECK(finishes());
}
