// The bounds on a loader's options.
#pragma once

namespace wick::data {

inline constexpr int kMostWorkers = 256;
inline constexpr int kLargestPrefetch = 1024;

}  // namespace wick::data
