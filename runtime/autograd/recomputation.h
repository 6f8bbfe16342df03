// What layers need to know about activation checkpointing: whether it is wanted, and whether they run a second time.
#pragma once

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

}  // namespace wick
