// A checkpoint that is being read: a tensor at a time, so that resuming needs no more memory than training.
#pragma once

#include <optional>
#include <string>

#include "runtime/safetensors_reader.h"
#include "train/team.h"

namespace wick::train {

// Only the leader has the file. All ranks make the same calls.
class Checkpoint {
 public:
  Checkpoint(std::optional<safetensors::Reader> file, Team team);

  // Every tensor, but the weights, their averages and the moments as stand-ins: zeros that take no memory.
  const NamedTensors& outline() const { return outline_; }
  // Reads the values for which the outline has stand-ins into the tensors of the same names.
  void fill(const NamedTensors& state) const;

 private:
  Tensor read(const std::string& name) const;

  std::optional<safetensors::Reader> file_;
  Team team_;
  NamedTensors outline_;
};

}  // namespace wick::train
