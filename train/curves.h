// The figures of a run over time, for its report. They are part of every checkpoint, and so are kept short.
#pragma once

#include <cstdint>
#include <vector>

#include "wick/tensor.h"

namespace wick::train {

class Curves {
 public:
  // The steps since the stretch before, up to `last_step`. The rate and the scale are that step's.
  struct Stretch {
    double last_step;
    double loss_sum;
    double count;
    double lr;
    double loss_scale;
  };
  struct Evaluation {
    double step;
    double score;
  };

  // When there would be more, neighbours merge.
  static constexpr int64_t kMaxStretches = 512;

  // Steps come in order, from 1.
  void add_step(const Stretch& step);
  void add_evaluation(int64_t step, double score);

  const std::vector<Stretch>& stretches() const { return stretches_; }
  const std::vector<Evaluation>& evaluations() const { return evaluations_; }

  // The entries view this object's memory, so they take nothing from the memory limit.
  void add_to(NamedTensors& state);
  static Curves read(const NamedTensors& state);

 private:
  std::vector<Stretch> stretches_;
  std::vector<Evaluation> evaluations_;
};

}  // namespace wick::train
