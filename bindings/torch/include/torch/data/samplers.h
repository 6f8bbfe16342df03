// The orders in which a loader walks a dataset.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "torch/serialize/archive.h"

namespace torch::data::samplers {

/// Says what each batch is made of.
template <class BatchRequest = std::vector<size_t>>
class Sampler {
 public:
  using BatchRequestType = BatchRequest;

  virtual ~Sampler() = default;
  /// Starts an epoch, perhaps of another size.
  virtual void reset(std::optional<size_t> new_size = {}) = 0;
  /// Nothing at the end of the epoch.
  virtual std::optional<BatchRequest> next(size_t batch_size) = 0;
  virtual void save(serialize::OutputArchive& archive) const = 0;
  virtual void load(serialize::InputArchive& archive) = 0;
};

/// Saves and loads where a sampler stands.
template <class BatchRequest>
serialize::OutputArchive& operator<<(serialize::OutputArchive& archive, const Sampler<BatchRequest>& sampler) {
  sampler.save(archive);
  return archive;
}
template <class BatchRequest>
serialize::InputArchive& operator>>(serialize::InputArchive& archive, Sampler<BatchRequest>& sampler) {
  sampler.load(archive);
  return archive;
}

}  // namespace torch::data::samplers

namespace torch::detail {

// Hands out an order of the indices that each reset() draws anew.
class OrderSampler : public data::samplers::Sampler<> {
 public:
  void reset(std::optional<size_t> new_size = {}) override;
  std::optional<std::vector<size_t>> next(size_t batch_size) override;
  void save(serialize::OutputArchive& archive) const override;
  void load(serialize::InputArchive& archive) override;
  // How many indices of this epoch have been given.
  size_t index() const noexcept { return index_; }

 protected:
  virtual std::vector<int64_t> order(int64_t size) const = 0;

  size_t size_ = 0;
  std::vector<int64_t> order_;
  size_t index_ = 0;
};

// One rank's part of the indices: their order is cut into runs of equal length.
class RankSampler : public OrderSampler {
 public:
  // Decides the shuffled order of the epochs that start from now on.
  void set_epoch(size_t epoch) { epoch_ = epoch; }
  size_t epoch() const { return epoch_; }
  // The position in the order of all ranks.
  size_t index() const noexcept { return rank_ * order_.size() + index_; }
  void save(serialize::OutputArchive& archive) const override;
  void load(serialize::InputArchive& archive) override;

 protected:
  RankSampler(bool shuffle, size_t size, size_t num_replicas, size_t rank, bool allow_duplicates);

 private:
  std::vector<int64_t> order(int64_t size) const final;

  bool shuffle_;
  size_t replicas_;
  size_t rank_;
  bool allow_duplicates_;
  size_t epoch_ = 0;
};

}  // namespace torch::detail

namespace torch::data::samplers {

/// 0, 1, 2, ...
class SequentialSampler : public torch::detail::OrderSampler {
 public:
  explicit SequentialSampler(size_t size);

 private:
  std::vector<int64_t> order(int64_t size) const final;
};

/// A new permutation for each epoch, from the generator that manual_seed() sets.
class RandomSampler : public torch::detail::OrderSampler {
 public:
  explicit RandomSampler(int64_t size, Dtype index_dtype = kInt64);
  /// It takes the saved size too.
  void load(serialize::InputArchive& archive) override;

 private:
  std::vector<int64_t> order(int64_t size) const final;
};

/// The same two for one of several ranks. These get equally many, by repeating indices or else by leaving some out.
class DistributedSequentialSampler : public torch::detail::RankSampler {
 public:
  DistributedSequentialSampler(size_t size, strict::Int num_replicas = 1, strict::Int rank = 0,
                               strict::Bool allow_duplicates = true)
      : RankSampler(false, size, num_replicas, rank, allow_duplicates) {}
};
/// One rank's share of an order that is shuffled anew for each epoch.
class DistributedRandomSampler : public torch::detail::RankSampler {
 public:
  DistributedRandomSampler(size_t size, strict::Int num_replicas = 1, strict::Int rank = 0,
                           strict::Bool allow_duplicates = true)
      : RankSampler(true, size, num_replicas, rank, allow_duplicates) {}
};

}  // namespace torch::data::samplers
