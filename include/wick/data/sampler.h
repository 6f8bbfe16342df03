// Divides a dataset between the ranks of a job.
#pragma once

#include <cstdint>
#include <vector>

namespace wick::data {

/// The options of a DistributedSampler.
struct SamplerOptions {
  int rank = 0;            ///< This process's number, from 0.
  int world_size = 1;      ///< The number of ranks.
  bool shuffle = true;     ///< Whether each epoch has a random order of its own.
  uint64_t seed = 0;       ///< The same on all ranks.
  bool drop_last = false;  ///< Whether the ranks get equally many by leaving items out, or by repeating the first.
};

/// For LoaderOptions::sampler. Rank r gets the entries r, r + world_size and so on of each epoch's order.
class DistributedSampler {
 public:
  /// For a dataset of so many `items`.
  DistributedSampler(int64_t items, const SamplerOptions& options);

  /// How many each rank gets.
  int64_t size() const;
  /// This rank's items in an epoch.
  std::vector<int64_t> operator()(int64_t epoch) const;

 private:
  int64_t items_;
  SamplerOptions options_;
};

}  // namespace wick::data
