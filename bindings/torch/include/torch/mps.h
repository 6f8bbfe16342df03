// The question about Apple's GPUs, for which wick has no back end.
#pragma once

namespace torch::mps {

/// Always false.
inline bool is_available() { return false; }

}  // namespace torch::mps
