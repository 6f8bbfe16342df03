// All that one step learns from: this rank's examples, and the batches that a task makes of them.
#pragma once

#include <vector>

#include "train/team.h"

namespace wick::train {

class Window {
 public:
  // Each rank takes its part of each `batch_size` examples, which is empty or has at least `fewest` if it can.
  Window(Task& task, const std::vector<int64_t>& examples, int64_t batch_size, uint64_t key, const Team& team,
         int64_t fewest);

  // Those of all ranks.
  int64_t examples() const { return examples_; }
  // The batches, cut evenly into pieces of up to `piece` examples, and further if the task asks for that. They are
  // loaded again only for another size.
  const std::vector<Batch>& load(int64_t piece);

 private:
  Task* task_;
  uint64_t key_;
  int64_t examples_;
  std::vector<std::vector<int64_t>> own_;
  std::vector<Batch> batches_;
  int64_t loaded_piece_ = 0;
};

}  // namespace wick::train
