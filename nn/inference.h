// Runs modules for inference without writing to them, so that threads can share a model in any mode.
#pragma once

#include <utility>

#include "wick/modes.h"

namespace wick::nn {

// While it lives, gradients are off on this thread, and to this thread all modules are in eval mode.
class Inference {
 public:
  Inference() : before_(std::exchange(is_on_, true)) {}
  ~Inference() { is_on_ = before_; }
  Inference(const Inference&) = delete;
  Inference& operator=(const Inference&) = delete;

  static bool is_on() { return is_on_; }

 private:
  static inline thread_local bool is_on_ = false;
  NoGradGuard no_grad_;
  bool before_;
};

}  // namespace wick::nn
