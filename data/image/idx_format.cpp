// The layout of an IDX file. It needs no zlib, so it is also in a build of the core alone.
#include <new>

#include "data/image/idx.h"
#include "runtime/fail.h"
#include "runtime/join.h"
#include "runtime/quote.h"

namespace wick::data {
namespace {

constexpr uint8_t kUnsignedByteType = 0x08;
constexpr int kMostDimensions = 4;

std::vector<int64_t> read_sizes(const ReadBytes& read, const std::string& where) {
  const std::vector<uint8_t> magic = read(4);
  if (magic.empty()) fail(where, "the file is empty");
  if (magic.size() < 4 || magic[0] != 0 || magic[1] != 0 || magic[3] < 1 || magic[3] > kMostDimensions) {
    fail(where, "not an IDX file: it starts with ", quote(std::string(magic.begin(), magic.end())));
  }
  if (magic[2] != kUnsignedByteType) {
    fail(where, "the IDX type is ", magic[2], ", but only unsigned bytes (", kUnsignedByteType, ") are supported");
  }
  std::vector<int64_t> sizes(magic[3]);
  for (int64_t& size : sizes) {
    const std::vector<uint8_t> digits = read(4);
    if (digits.size() < 4) fail(where, "the file is cut short inside its header");
    for (const uint8_t digit : digits) size = size << 8 | digit;
  }
  return sizes;
}

}  // namespace

std::string sizes_text(const std::vector<int64_t>& sizes) { return join(sizes, " x "); }

IdxArray read_idx(const ReadBytes& read, const std::string& path) try {
  const std::string where = printable(path);
  IdxArray array{.sizes = read_sizes(read, where)};
  const std::string promise = concat("the header announces ", sizes_text(array.sizes), " values");
  int64_t count = 1;
  for (const int64_t size : array.sizes) {
    if (count > 0 && size > kLargestIdxFile / count) fail(where, promise, ", and the limit is ", kLargestIdxFile);
    count *= size;
  }
  array.values = read(count);
  if (std::ssize(array.values) < count) {
    fail(where, "the file is cut short: ", promise, ", but only ", array.values.size(), " follow");
  }
  if (!read(1).empty()) fail(where, promise, ", but more follow");
  return array;
} catch (const std::bad_alloc&) {
  throw OutOfMemory(concat(printable(path), ": out of memory for the values of the file"));
}

}  // namespace wick::data
