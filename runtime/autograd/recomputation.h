// What layers need to know about activation checkpointing: whether it is wanted, and whether they run a second time.
#pragma once

#include <memory>

namespace wick {

// While it lives, the blocks of wick's own models are checkpointed on this thread, or are not.
class CheckpointedBlocks {
 public:
  explicit CheckpointedBlocks(bool enabled);
  ~CheckpointedBlocks();
  CheckpointedBlocks(const CheckpointedBlocks&) = delete;
  CheckpointedBlocks& operator=(const CheckpointedBlocks&) = delete;

 private:
  bool before_;
};

// Whether a block should pass its work to autograd::checkpoint(). Never within a checkpointed function.
bool checkpoints_blocks();

// Whether backward() is running a checkpointed function again, which must then leave no second mark on its module.
bool is_recomputing();

// For a setting that a layer reads and that may change before the backward pass. It gives `now`, but in the second run
// of a checkpointed function what the same call gave in the first.
std::shared_ptr<const void> as_in_first_run(std::shared_ptr<const void> now);

}  // namespace wick
