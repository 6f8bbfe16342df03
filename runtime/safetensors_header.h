// The header of a safetensors file: a 64-bit length, then JSON that says where each tensor lies in the data after it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/file.h"
#include "wick/safetensors.h"

namespace wick::safetensors {

struct Entry {
  std::string name;
  TensorInfo info;
  int64_t begin = 0;  // counted from the start of the data
  int64_t end = 0;
  std::string foreign_dtype{};  // its name in the file, if wick has no such dtype; `info` then says uint8
};

struct Header {
  std::vector<Entry> entries;  // in the order of their data
  Metadata metadata;
};

// The header of `file`, whose entries are checked to tile the rest of it exactly. Errors start with `where`. A dtype
// that wick lacks is one, unless the header is only to be shown.
Header parse_header(std::string_view file, const std::string& where, bool only_to_show = false);
// The same for a file, of which it reads no more than the header.
Header read_header(const InputFile& file, const std::string& where, bool only_to_show = false);

// What people most often have when they think that they have weights, to end a message with, or else "".
const char* guess_kind(std::string_view start);

// All that comes before the data, padded to a multiple of 8 bytes.
std::string format_header(const Header& header, const std::string& where);

}  // namespace wick::safetensors
