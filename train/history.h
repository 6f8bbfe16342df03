// What a run remembers of its past steps. It is part of every checkpoint.
#pragma once

#include <cstdint>

#include "wick/tensor.h"

namespace wick::train {

struct History {
  int64_t step = 0;  // also the position in the data, as the order of an epoch follows from the seed
  int64_t skipped_steps = 0;
  int64_t evaluated_step = 0;
  int64_t best_step = 0;  // 0 before the first evaluation
  double best_score = 0;
  double first_loss = 0;  // of the first step that had one
  double epoch_loss_sum = 0;
  int64_t epoch_terms = 0;
  double lr = 0;

  double epoch_loss() const { return epoch_terms == 0 ? 0 : epoch_loss_sum / static_cast<double>(epoch_terms); }

  void add_to(NamedTensors& state) const;
  static History read(const NamedTensors& state);
};

}  // namespace wick::train
