// make_data_loader(), on wick's loader.
#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "torch/arg.h"
#include "torch/data/samplers.h"

namespace torch::data {

/// It can be made from a batch size.
struct DataLoaderOptions {
  DataLoaderOptions() = default;
  DataLoaderOptions(size_t batch_size) : batch_size_(batch_size) {}
  template <std::same_as<bool> B>
  DataLoaderOptions(B shuffle) = delete;
  TORCH_ARG(size_t, batch_size) = 1;
  TORCH_ARG(size_t, workers) = 0;              ///< Threads that load ahead, each with its own copy of the dataset.
  TORCH_ARG(std::optional<size_t>, max_jobs);  ///< Batches loaded ahead, rounded up to a multiple of the workers.
  TORCH_ARG(bool, enforce_ordering) = true;    ///< Batches come in order either way.
  TORCH_ARG(bool, drop_last) = false;
};

/// The same as a loader shows them.
struct FullDataLoaderOptions {
  explicit FullDataLoaderOptions(const DataLoaderOptions& options);
  size_t batch_size;
  size_t workers;
  size_t max_jobs;
  bool enforce_ordering;
  bool drop_last;
};

}  // namespace torch::data

namespace torch::detail {

// The part of a loader that does not depend on types: one walk through so many batches.
class Epoch {
 public:
  // No two calls at the same time have the same `copy`, which is below the number of workers, or 0.
  using Load = std::function<std::shared_ptr<void>(size_t batch, size_t copy)>;

  Epoch(size_t batches, const data::FullDataLoaderOptions& options, Load load);
  ~Epoch();
  Epoch(const Epoch&) = delete;
  Epoch& operator=(const Epoch&) = delete;

  // The present batch, which is loaded when it is first asked for. Null at the end.
  void* peek();
  // These two throw at the end.
  void* batch();
  void advance();
  // Waits for the workers. Any later use is an error.
  void stop();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

size_t required_size(std::optional<size_t> size);

}  // namespace torch::detail

namespace torch::data {

/// Walks one epoch. Copies move together.
template <class Batch>
class Iterator {
 public:
  using iterator_category = std::input_iterator_tag;
  using difference_type = std::ptrdiff_t;
  using value_type = Batch;
  using pointer = Batch*;
  using reference = Batch&;

  explicit Iterator(std::shared_ptr<torch::detail::Epoch> epoch = nullptr) : epoch_(std::move(epoch)) {}

  Batch& operator*() const { return *static_cast<Batch*>(epoch().batch()); }
  Batch* operator->() const { return &**this; }
  Iterator& operator++() {
    epoch().advance();
    return *this;
  }
  bool operator==(const Iterator& other) const { return epoch_ == other.epoch_ || (ended() && other.ended()); }

 private:
  bool ended() const { return !epoch_ || epoch_->peek() == nullptr; }
  torch::detail::Epoch& epoch() const {
    TORCH_CHECK(epoch_, "DataLoader: end() has no batch");
    return *epoch_;
  }

  std::shared_ptr<torch::detail::Epoch> epoch_;
};

/// Each begin() starts an epoch, and ends the one before. An error in the dataset is thrown at the batch it belongs to.
template <class Dataset, class Sampler>
class StatelessDataLoader {
 public:
  using BatchType = typename Dataset::BatchType;
  using BatchRequestType = typename Sampler::BatchRequestType;

  StatelessDataLoader(Dataset dataset, Sampler sampler, const DataLoaderOptions& options)
      : options_(options), sampler_(std::move(sampler)) {
    if constexpr (std::is_copy_constructible_v<Dataset>) {
      for (size_t i = 1; i < options_.workers; ++i) datasets_.push_back(std::make_unique<Dataset>(dataset));
    } else {
      TORCH_CHECK(options_.workers <= 1, "DataLoader: several workers need a dataset that can be copied");
    }
    datasets_.push_back(std::make_unique<Dataset>(std::move(dataset)));
  }
  ~StatelessDataLoader() { join(); }
  StatelessDataLoader(const StatelessDataLoader&) = delete;
  StatelessDataLoader& operator=(const StatelessDataLoader&) = delete;

  Iterator<BatchType> begin() {
    join();
    requests_.clear();
    sampler_.reset();
    while (std::optional<BatchRequestType> request = sampler_.next(options_.batch_size)) {
      if (options_.drop_last && request->size() < options_.batch_size) break;
      requests_.push_back(std::move(*request));
    }
    const auto load = [this](size_t batch, size_t copy) -> std::shared_ptr<void> {
      return std::make_shared<BatchType>(datasets_[copy]->get_batch(requests_[batch]));
    };
    auto epoch = std::make_shared<torch::detail::Epoch>(requests_.size(), options_, load);
    epoch_ = epoch;
    return Iterator<BatchType>(std::move(epoch));
  }
  Iterator<BatchType> end() const { return Iterator<BatchType>(); }

  /// Ends the present epoch and its workers.
  void join() {
    if (const auto epoch = epoch_.lock()) epoch->stop();
  }
  const FullDataLoaderOptions& options() const noexcept { return options_; }

 private:
  FullDataLoaderOptions options_;
  Sampler sampler_;
  std::vector<std::unique_ptr<Dataset>> datasets_;
  std::vector<BatchRequestType> requests_;
  std::weak_ptr<torch::detail::Epoch> epoch_;
};

template <class Dataset, class Sampler>
requires requires { typename Sampler::BatchRequestType; }
std::unique_ptr<StatelessDataLoader<Dataset, Sampler>> make_data_loader(Dataset dataset, Sampler sampler,
                                                                        const DataLoaderOptions& options) {
  return std::make_unique<StatelessDataLoader<Dataset, Sampler>>(std::move(dataset), std::move(sampler), options);
}

/// The same with a sampler that is made from the dataset's size.
template <class Sampler = samplers::RandomSampler, class Dataset>
std::unique_ptr<StatelessDataLoader<Dataset, Sampler>> make_data_loader(Dataset dataset,
                                                                        const DataLoaderOptions& options = {}) {
  Sampler sampler(torch::detail::required_size(dataset.size()));
  return make_data_loader(std::move(dataset), std::move(sampler), options);
}

}  // namespace torch::data
