// The number of threads.
#pragma once

#include "wick/system.h"

namespace at {

using wick::get_num_threads;
using wick::set_num_threads;

/// LibTorch's second pool runs TorchScript's tasks. wick has no such pool, so there is nothing to set.
inline int get_num_interop_threads() { return 1; }
inline void set_num_interop_threads(int /*count*/) {}

}  // namespace at
