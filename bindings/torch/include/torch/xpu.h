// Questions about Intel's GPUs, for which wick has no back end.
#pragma once

#include <cstddef>

namespace torch::xpu {

/// Always false, and 0.
inline bool is_available() { return false; }
inline size_t device_count() { return 0; }

}  // namespace torch::xpu
