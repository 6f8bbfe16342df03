// What a run gives up, one measure after another, for its steps to fit under the device's memory limit.
#pragma once

#include <atomic>
#include <functional>
#include <string>

#include "train/team.h"

namespace wick::train {

// What Task::economize() says for the measure that all of wick's own tasks have.
inline constexpr const char* kCheckpointing = "activations are checkpointed";

class Budget {
 public:
  // `batch_size` is that of all ranks together.
  Budget(Task& task, nn::Module& model, int64_t batch_size, Device device, Team team);

  // Whether any rank has a limit.
  bool is_set() const { return limit_ != 0; }
  Device device() const { return device_; }
  // The fewest examples that are worth giving to a rank: batch norm learns nothing from one.
  int64_t fewest() const { return has_batch_norm_ ? 2 : 1; }
  // The most examples that this rank may put through one forward pass. Any thread may ask.
  int64_t piece() const { return piece_; }

  // Calls `work`. Each time that it runs out of memory under a limit, this calls `undo`, takes the next measure and
  // calls it again, with no word to the other ranks. `undo` gives the bytes that `work` was still to ask for.
  void attempt(const std::function<void()>& work, const std::function<int64_t()>& undo);
  // Between steps: takes the measures that any rank has, so that one checkpoint serves them all.
  void agree();
  // What to tell the user, if a measure has been taken since the last call.
  std::string news();

  // Splitting changes the rounding and the dropout masks, so a run that resumes under the same limit must split alike.
  void add_to(NamedTensors& state) const;
  void restore(const NamedTensors& state);

 private:
  bool take_measure();
  void take_measures(int64_t count);
  std::string measures() const;
  [[noreturn]] void give_up(int64_t needed, int64_t fitting_piece) const;

  Task& task_;
  Team team_;
  Device device_;
  int64_t limit_;  // the highest of the ranks'
  bool has_batch_norm_;
  int64_t whole_;  // this rank's part of a batch
  std::atomic<int64_t> piece_;
  std::string economies_;  // what the task has done
  int64_t taken_ = 0;
  int64_t told_ = 0;
};

}  // namespace wick::train
