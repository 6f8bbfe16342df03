// Divides a dataset between the ranks of a job.
#pragma once

#include <cstdint>
#include <vector>

namespace wick::data {

/// The options of a DistributedSampler.
struct SamplerOptions {
  int rank = 0;
  int world_size = 1;
  bool shuffle = true;
  uint64_t seed = 0;       ///< The same on all ranks.
  bool drop_last = false;  ///< Whether the ranks get equally many by leaving items out, or by repeating the first.
};

/// For LoaderOptions::sampler. Rank r gets the entries r, r + world_size and so on of each epoch's order.
class DistributedSampler {
 public:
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
