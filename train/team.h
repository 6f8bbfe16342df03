// The ranks of a run, or its one process, in which case nothing here does anything.
#pragma once

#include <optional>

#include "wick/dist/process_group.h"
#include "wick/safetensors.h"
#include "wick/train/task.h"

namespace wick::train {

// The dtypes and shapes of tensors, by their names.
using Listing = std::map<std::string, safetensors::TensorInfo>;

class Team {
 public:
  explicit Team(std::optional<dist::ProcessGroup> group) : group_(std::move(group)) {}

  const std::optional<dist::ProcessGroup>& group() const { return group_; }
  int rank() const { return group_ ? group_->rank() : 0; }
  int size() const { return group_ ? group_->size() : 1; }
  // The leader alone evaluates, and touches the run's folder.
  bool leads() const { return rank() == 0; }

  double sum(double own) const;
  bool any(bool own) const { return sum(own ? 1 : 0) > 0; }
  int64_t highest(int64_t own) const;
  // Each gives the leader's value.
  double share(double own) const { return sum(leads() ? own : 0); }
  Settings share(const Settings& own) const;
  Listing share(const Listing& own) const;

 private:
  std::optional<dist::ProcessGroup> group_;
};

}  // namespace wick::train
