// Parses IDX, the format of MNIST: two zero bytes, a type, a count of dimensions, their sizes, and the values.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace wick::data {

inline constexpr int64_t kLargestIdxFile = int64_t{4} << 30;  // once inflated

struct IdxArray {
  std::vector<int64_t> sizes;
  std::vector<uint8_t> values;
};

// Gives the next `count` bytes of a file, or all that are left.
using ReadBytes = std::function<std::vector<uint8_t>(int64_t count)>;

// The values must be unsigned bytes, and exactly as many as the sizes say.
IdxArray read_idx(const ReadBytes& read, const std::string& path);
// The same from bytes that may be gzipped.
IdxArray parse_idx(std::string_view bytes, const std::string& path);

// The sizes as "60000 x 28 x 28".
std::string sizes_text(const std::vector<int64_t>& sizes);

}  // namespace wick::data
