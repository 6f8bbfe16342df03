// Parses IDX, the format of MNIST: two zero bytes, a type, a count of dimensions, their sizes, and the values.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace wick::data {

inline constexpr int64_t kLargestIdxFile = int64_t{4} << 30;  // once inflated

struct IdxArray {
  std::vector<int64_t> sizes;
  std::vector<uint8_t> values;
};

// The bytes may be gzipped. The values must be unsigned bytes, and exactly as many as the sizes say.
IdxArray parse_idx(std::string_view bytes, const std::string& path);

}  // namespace wick::data
