// Whether this thread records gradients.
#pragma once

#include "wick/modes.h"

namespace c10 {

using wick::AutoGradMode;
using wick::NoGradGuard;

/// Reads and sets it, with no guard to restore it.
struct GradMode {
  static bool is_enabled() { return wick::is_grad_enabled(); }
  static void set_enabled(bool enabled) { wick::set_grad_enabled(enabled); }
};

}  // namespace c10
