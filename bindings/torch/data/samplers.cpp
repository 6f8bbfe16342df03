// The samplers: the order of each, and where it stands in it.
#include "torch/data/samplers.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <random>

#include "runtime/fail.h"
#include "wick/factories.h"
#include "wick/random.h"

namespace torch {
namespace detail {

void OrderSampler::reset(std::optional<size_t> new_size) {
  const auto size = static_cast<int64_t>(new_size.value_or(size_));
  if (size < 0) wick::fail("Sampler", "the dataset's size is ", size);
  order_ = order(size);
  size_ = size;
  index_ = 0;
}

std::optional<std::vector<size_t>> OrderSampler::next(size_t batch_size) {
  if (index_ == order_.size()) return {};
  const int64_t* first = order_.data() + index_;
  index_ += std::min(batch_size, order_.size() - index_);
  return std::vector<size_t>(first, std::as_const(order_).data() + index_);
}

void OrderSampler::save(serialize::OutputArchive& archive) const {
  archive.write("indices", wick::tensor(order_));
  archive.write("index", wick::full({}, index_));
}

void OrderSampler::load(serialize::InputArchive& archive) {
  Tensor indices;
  Tensor index;
  archive.read("indices", indices);
  archive.read("index", index);
  const auto position = index.item<int64_t>();
  if (position < 0 || position > indices.numel()) {
    wick::fail(archive.describe("index"), position, " is beyond the ", indices.numel(), " indices");
  }
  order_ = indices.to_vector<int64_t>();
  index_ = position;
}

RankSampler::RankSampler(bool shuffle, size_t size, size_t num_replicas, size_t rank, bool allow_duplicates)
    : shuffle_(shuffle), replicas_(num_replicas), rank_(rank), allow_duplicates_(allow_duplicates) {
  if (rank >= num_replicas || num_replicas > std::numeric_limits<int>::max()) {
    wick::fail("DistributedSampler", "a job of ", num_replicas, " has no rank ", rank);
  }
  OrderSampler::reset(size);
}

void RankSampler::save(serialize::OutputArchive& archive) const {
  OrderSampler::save(archive);
  if (shuffle_) archive.write("epoch", wick::full({}, epoch_));
}

// A file of wick 0.1 has no epoch.
void RankSampler::load(serialize::InputArchive& archive) {
  Tensor saved;
  const size_t epoch = archive.try_read("epoch", saved) ? saved.item<size_t>() : epoch_;
  OrderSampler::load(archive);
  epoch_ = epoch;
}

// LibTorch's shuffle is the standard library's, so the two agree where that is the same.
std::vector<int64_t> RankSampler::order(int64_t size) const {
  const auto replicas = static_cast<int64_t>(replicas_);
  const int64_t each = size / replicas + (allow_duplicates_ && size % replicas != 0 ? 1 : 0);
  std::vector<int64_t> all(each * replicas);
  for (int64_t i = 0; i < std::ssize(all); ++i) all[i] = i % size;
  if (shuffle_) std::shuffle(all.begin(), all.end(), std::mt19937(epoch_));
  const auto first = all.begin() + static_cast<int64_t>(rank_) * each;
  return {first, first + each};
}

}  // namespace detail

namespace data::samplers {

SequentialSampler::SequentialSampler(size_t size) { OrderSampler::reset(size); }

std::vector<int64_t> SequentialSampler::order(int64_t size) const {
  std::vector<int64_t> all(size);
  std::iota(all.begin(), all.end(), 0);
  return all;
}

RandomSampler::RandomSampler(int64_t size, Dtype /*index_dtype*/) { OrderSampler::reset(size); }

void RandomSampler::load(serialize::InputArchive& archive) {
  OrderSampler::load(archive);
  size_ = order_.size();
}

std::vector<int64_t> RandomSampler::order(int64_t size) const { return wick::default_generator().permutation(size); }

}  // namespace data::samplers
}  // namespace torch
