// The scope for running a model without training it.
#pragma once

#include <utility>

#include "wick/modes.h"

namespace c10 {

/// Turns gradients off until it is destroyed, or with `false` on again. Its tensors are ordinary ones.
class InferenceMode {
 public:
  explicit InferenceMode(bool enabled = true) : gradients_(!enabled), previous_(std::exchange(enabled_, enabled)) {}
  ~InferenceMode() { enabled_ = previous_; }

  static bool is_enabled() { return enabled_; }

 private:
  static inline thread_local bool enabled_ = false;
  wick::AutoGradMode gradients_;
  bool previous_;
};

}  // namespace c10
