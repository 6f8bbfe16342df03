// One epoch of a loader. wick's loader does the work, with each of the sampler's requests as one item.
#include "torch/data/dataloader.h"

#include <algorithm>

#include "data/loader_limits.h"
#include "kernels/random/threefry.h"
#include "runtime/fail.h"
#include "runtime/generator_guard.h"
#include "wick/data/loader.h"

namespace torch {

using wick::fail;
using wick::data::detail::LoaderCore;

data::FullDataLoaderOptions::FullDataLoaderOptions(const DataLoaderOptions& options)
    : batch_size(options.batch_size()),
      workers(options.workers()),
      max_jobs(options.max_jobs().value_or(2 * workers)),
      enforce_ordering(options.enforce_ordering()),
      drop_last(options.drop_last()) {
  if (batch_size == 0) fail("DataLoader", "batch_size must be at least 1");
  // Before the dataset is copied that many times.
  if (workers > wick::data::kMostWorkers) {
    fail("DataLoader", "workers must be at most ", wick::data::kMostWorkers, ", not ", workers);
  }
}

namespace detail {

size_t required_size(std::optional<size_t> size) {
  if (!size) fail("make_data_loader", "the dataset has no size, so give a sampler");
  return *size;
}

struct Epoch::State {
  std::optional<LoaderCore::Pass> pass;
  std::optional<std::shared_ptr<void>> present;
};

// An epoch has no number here. As its order does, its draws follow from where the default generator stands.
Epoch::Epoch(size_t batches, const data::FullDataLoaderOptions& options, Load load)
    : state_(std::make_unique<State>()) {
  const size_t copies = std::max<size_t>(options.workers, 1);
  const size_t ahead = options.max_jobs / copies + (options.max_jobs % copies == 0 ? 0 : 1);
  state_->pass.emplace(
      LoaderCore(static_cast<int64_t>(batches),
                 [key = wick::default_generator().next(), load = std::move(load)](const auto& items, int worker) {
                   wick::Generator generator(wick::kernels::random_bits(key, items.front()));
                   const wick::GeneratorGuard own_draws(generator);
                   return load(items.front(), worker);
                 },
                 {.num_workers = static_cast<int>(options.workers),
                  .prefetch_factor = static_cast<int>(std::clamp<size_t>(ahead, 1, wick::data::kLargestPrefetch))}));
}

Epoch::~Epoch() = default;

void* Epoch::peek() {
  if (!state_->pass) fail("DataLoader", "this loop has been ended, by another one or with its loader");
  if (!state_->present) state_->present = state_->pass->next();
  return state_->present->get();
}

void* Epoch::batch() {
  if (peek() == nullptr) fail("DataLoader", "the epoch has no more batches");
  return peek();
}

void Epoch::advance() {
  batch();
  state_->present.reset();
}

void Epoch::stop() { state_->pass.reset(); }

}  // namespace detail
}  // namespace torch
