// The order of an epoch, and one rank's part of it.
#include "wick/data/sampler.h"

#include <numeric>

#include "runtime/fail.h"
#include "wick/random.h"

namespace wick::data {
namespace {

// Keeps the order apart from the weights and dropout masks, which draw from the same seed.
constexpr uint64_t kShuffleStream = 0x73687566666C6521;

}  // namespace

DistributedSampler::DistributedSampler(int64_t items, const SamplerOptions& options)
    : items_(items), options_(options) {
  if (items < 0) fail("DistributedSampler", "the dataset's size is ", items);
  if (options.rank < 0 || options.rank >= options.world_size)
    fail("DistributedSampler", "a job of ", options.world_size, " has no rank ", options.rank);
}

int64_t DistributedSampler::size() const {
  return items_ / options_.world_size + (options_.drop_last || items_ % options_.world_size == 0 ? 0 : 1);
}

std::vector<int64_t> DistributedSampler::operator()(int64_t epoch) const {
  Generator generator;
  generator.set_state({.seed = options_.seed ^ kShuffleStream, .counter = static_cast<uint64_t>(epoch)});
  std::vector<int64_t> order = options_.shuffle ? generator.permutation(items_) : std::vector<int64_t>(items_);
  if (!options_.shuffle) std::iota(order.begin(), order.end(), 0);
  std::vector<int64_t> own(size());
  for (int64_t i = 0; i < size(); ++i) own[i] = order[(options_.rank + i * options_.world_size) % items_];
  return own;
}

}  // namespace wick::data
