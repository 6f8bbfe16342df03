// Trains one copy of a model in each process, and keeps the copies the same.
#pragma once

#include <cstdint>
#include <memory>

#include "wick/dist/process_group.h"
#include "wick/nn/module.h"

namespace wick::dist {

/// The options of DistributedDataParallel.
struct DataParallelOptions {
  int64_t bucket_bytes = int64_t{25} << 20;  ///< Of the gradients in one collective. The first has at most 1 MiB.
  bool average = true;            ///< Or else they are summed. Each reduction then sums what grad() held before, too.
  bool broadcast_buffers = true;  ///< Whether rank 0's buffers replace the others' along with the gradients.
  bool broadcast_frozen = true;   ///< Whether frozen parameters are copied at the start too.
};

/// While it lives, each backward() that reaches the module's parameters leaves the same gradients on all ranks. They
/// are reduced in buckets while the pass still runs. Call the module itself as usual: a forward pass needs no other
/// rank. A parameter that some ranks did not use counts as zero there, and one that none used keeps no gradient.
/// A pass that throws after it has sent a bucket fails the group.
class DistributedDataParallel {
 public:
  /// Copies rank 0's parameters and buffers to the others. The module must outlive it, and keep its parameters.
  DistributedDataParallel(nn::Module& module, const ProcessGroup& group, const DataParallelOptions& options = {});
  ~DistributedDataParallel();
  DistributedDataParallel(const DistributedDataParallel&) = delete;
  DistributedDataParallel& operator=(const DistributedDataParallel&) = delete;

  /// Calls `function`, in which backward() only adds to this rank's gradients. The next one outside reduces them all.
  template <class Function>
  auto no_sync(Function&& function) {
    const std::shared_ptr<void> paused = pause();
    return function();
  }

  /// Takes the place of backward() on a rank that has no data for this step.
  void synchronize();

 private:
  std::shared_ptr<void> pause();

  class Reducer;
  std::unique_ptr<Reducer> reducer_;
};

}  // namespace wick::dist
