// Cuts any dataset into batches, in an order that depends on the seed and the epoch alone.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "wick/device.h"

namespace wick::data {

/// The options of a DataLoader. Only the first four and the sampler change the batches.
struct LoaderOptions {
  int64_t batch_size = 1;           ///< The items that the collate function gets at once.
  bool shuffle = false;             ///< Whether each epoch has a random order of its own.
  uint64_t seed = 0;                ///< With the epoch, it decides the shuffled order.
  bool drop_last = false;           ///< Whether to leave out a final batch that is not full.
  int num_workers = 0;              ///< Threads that load ahead. With none, the caller loads each batch.
  int prefetch_factor = 2;          ///< Batches loaded ahead for each worker.
  bool persistent_workers = false;  ///< Whether the threads live on between epochs.
  /// Whether the workers pin each batch, if there is a GPU. A batch is pinned by its pin_memory(), as a Tensor is, or
  /// part by part if it is a pair, a tuple or a vector.
  bool pin_memory = false;
  /// In place of `shuffle`: gives the items of an epoch in their order, and equally many for each epoch.
  std::function<std::vector<int64_t>(int64_t epoch)> sampler{};
};

namespace detail {

template <class Batch>
void pin(Batch& batch) {
  if constexpr (requires { batch = batch.pin_memory(); }) {
    batch = batch.pin_memory();
  } else if constexpr (requires { std::tuple_size<Batch>::value; }) {
    std::apply([](auto&... parts) { (pin(parts), ...); }, batch);
  } else if constexpr (requires { batch[0].pin_memory(); }) {
    for (auto& part : batch) pin(part);
  }
}

// The part of DataLoader that does not depend on the types of items and batches.
class LoaderCore {
 public:
  // No two calls at the same time have the same `worker`, which is below their number, or 0.
  using Load = std::function<std::shared_ptr<void>(const std::vector<int64_t>& indices, int worker)>;
  class State;

  // One walk through an epoch. Destroying it stops the loading.
  class Pass {
   public:
    explicit Pass(const LoaderCore& loader);
    ~Pass();
    Pass(Pass&&) = default;
    Pass& operator=(Pass&&) = delete;
    // Null at the end.
    std::shared_ptr<void> next();

   private:
    std::shared_ptr<State> state_;
    int64_t number_;
  };

  LoaderCore(int64_t items, Load load, const LoaderOptions& options);
  LoaderCore(LoaderCore&&) = default;
  LoaderCore& operator=(LoaderCore&&) = default;

  int64_t size() const;
  void seek(int64_t epoch, int64_t batch);

 private:
  std::shared_ptr<State> state_;
};

}  // namespace detail

/// Batches for a range-for loop. Each loop is the next epoch, from 0, even if the last one was left early. An error in
/// the dataset or the collate function is thrown in the loop, at the batch that it belongs to. The random
/// numbers that those two draw depend on manual_seed(), `seed`, the epoch and the batch, and never on the workers.
template <class Batch>
class DataLoader {
 public:
  /// What end() gives.
  struct End {};

  /// Walks one epoch. Beginning another ends it.
  class Iterator {
   public:
    /// The present batch, which may be moved from. It lasts until the next step.
    Batch& operator*() const { return *static_cast<Batch*>(batch_.get()); }
    /// Reaches its members.
    Batch* operator->() const { return &**this; }
    /// Drops it and waits for the next.
    Iterator& operator++() {
      batch_.reset();
      batch_ = pass_.next();
      return *this;
    }
    /// Whether the epoch is over.
    bool operator==(End) const { return batch_ == nullptr; }

   private:
    friend class DataLoader;
    explicit Iterator(const detail::LoaderCore& core) : pass_(core), batch_(pass_.next()) {}
    detail::LoaderCore::Pass pass_;
    std::shared_ptr<void> batch_;
  };

  /// Keeps `dataset`, which has `size()` and `get(index)`, and `collate`, which makes a batch from a vector of items.
  /// Workers call both at the same time.
  template <class Dataset, class Collate>
  DataLoader(Dataset dataset, Collate collate, const LoaderOptions& options = {})
      : core_(make_core(std::make_shared<Dataset>(std::move(dataset)), std::move(collate), options)) {}

  /// The number of batches in an epoch.
  int64_t size() const { return core_.size(); }
  /// Makes the next loop start at this batch of this epoch, without loading those before it.
  void seek(int64_t epoch, int64_t batch = 0) { core_.seek(epoch, batch); }

  /// Starts the next epoch and waits for its first batch.
  Iterator begin() { return Iterator(core_); }
  /// What an iterator equals after the last batch.
  End end() const { return {}; }

 private:
  template <class Dataset, class Collate>
  static detail::LoaderCore make_core(const std::shared_ptr<Dataset>& dataset, Collate collate,
                                      const LoaderOptions& options) {
    const bool pins = options.pin_memory && cuda::is_available();
    auto load = [dataset, pins, collate = std::move(collate)](const std::vector<int64_t>& indices,
                                                              int /*worker*/) -> std::shared_ptr<void> {
      std::vector<std::decay_t<decltype(dataset->get(0))>> items;
      items.reserve(indices.size());
      for (const int64_t index : indices) items.push_back(dataset->get(index));
      auto batch = std::make_shared<Batch>(collate(std::move(items)));
      if (pins) detail::pin(*batch);
      return batch;
    };
    return {static_cast<int64_t>(dataset->size()), std::move(load), options};
  }

  detail::LoaderCore core_;
};

/// The batch type is what the collate function returns.
template <class Dataset, class Collate>
DataLoader(Dataset dataset, Collate, const LoaderOptions& = {})
    -> DataLoader<std::invoke_result_t<Collate, std::vector<std::decay_t<decltype(dataset.get(0))>>>>;

}  // namespace wick::data
