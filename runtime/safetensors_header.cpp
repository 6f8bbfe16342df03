// Parses, checks and formats the header of a safetensors file.
#include "runtime/safetensors_header.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "runtime/fail.h"
#include "runtime/quote.h"
#include "runtime/utf8.h"

namespace wick::safetensors {
namespace {

static_assert(std::endian::native == std::endian::little, "the format is little-endian, and values are used in place");

constexpr size_t kLengthBytes = 8;
constexpr uint64_t kLongestHeader = 100'000'000;
constexpr size_t kDeepestNesting = 32;
constexpr std::string_view kMetadataKey = "__metadata__";
constexpr const char* kDTypeNames[] = {"BOOL", "U8", "I8", "I32", "I64", "F16", "BF16", "F32", "F64"};  // by DType

template <class... Parts>
[[noreturn]] void fail_on(const std::string& where, const std::string& tensor, const Parts&... parts) {
  fail(where, "tensor ", quote(tensor), ": ", parts...);
}

// Builds a Header from the parser's events. A JSON tree would hide repeated keys, and grow with whatever the file says.
class HeaderBuilder {
 public:
  HeaderBuilder(Header& header, const std::string& where, bool takes_any_dtype)
      : header_(header), where_(where), takes_any_dtype_(takes_any_dtype) {}

  bool null() { return place() == Place::kMetadata || unexpected(); }  // some writers spell "no metadata" that way
  bool boolean(bool) { return unexpected(); }
  bool number_integer(int64_t) { return unexpected(); }
  bool number_float(double, const std::string&) { return unexpected(); }
  bool binary(nlohmann::json::binary_t&) { return unexpected(); }

  bool number_unsigned(uint64_t value) {
    if (place() != Place::kNumber) return unexpected();
    if (value > std::numeric_limits<int64_t>::max()) fail_on(where_, name_, value, " is too large");
    if (field_ == "shape") {
      if (entry_.info.shape.size() == kMaxDims) fail_on(where_, name_, "more than ", kMaxDims, " dimensions");
      entry_.info.shape.push_back(static_cast<int64_t>(value));
    } else {
      (offsets_++ == 0 ? entry_.begin : entry_.end) = static_cast<int64_t>(value);
    }
    return true;
  }

  bool string(std::string& value) {
    if (place() == Place::kMetadataValue) {
      header_.metadata[field_] = std::move(value);
      return true;
    }
    if (place() != Place::kDType) return unexpected();
    const auto* found = std::find(std::begin(kDTypeNames), std::end(kDTypeNames), value);
    if (found != std::end(kDTypeNames)) {
      entry_.info.dtype = static_cast<DType>(found - std::begin(kDTypeNames));
    } else if (takes_any_dtype_ && !value.empty()) {
      entry_.info.dtype = kUInt8;
      entry_.foreign_dtype = std::move(value);
    } else {
      fail_on(where_, name_, "dtype ", quote(value), " is none of BOOL, U8, I8, I32, I64, F16, BF16, F32 and F64");
    }
    return true;
  }

  bool start_object(size_t) { return open(place() <= Place::kTensor); }
  bool start_array(size_t) { return open(place() == Place::kList); }

  bool key(std::string& key) {
    if (keys_.size() == 1) name_ = key;
    if (keys_.size() == 2) field_ = key;
    if (keys_.back().insert(key).second) return true;
    fail(where_, "the key ", quote(key), " comes twice in ", keys_.size() == 1 ? "the header" : quote(name_));
  }

  bool end_object() {
    const std::set<std::string> fields = std::move(keys_.back());
    keys_.pop_back();
    if (place() != Place::kTensor) return true;
    for (const char* field : {"dtype", "shape", "data_offsets"}) {
      if (!fields.contains(field)) fail_on(where_, name_, "no ", field);
    }
    if (std::exchange(offsets_, 0) != 2) fail_on(where_, name_, "data_offsets must be two numbers");
    entry_.name = name_;
    header_.entries.push_back(std::exchange(entry_, {}));
    return true;
  }

  bool end_array() {
    keys_.pop_back();
    return true;
  }

  bool parse_error(size_t position, const std::string&, const std::exception&) {
    fail(where_, "the header is not valid JSON in UTF-8, at its byte ", position);
  }

 private:
  // What the next value is. The first three are objects.
  enum class Place { kRoot, kMetadata, kTensor, kMetadataValue, kDType, kList, kNumber, kUnknownField };

  Place place() const {
    const size_t depth = keys_.size();
    if (depth == 0) return Place::kRoot;
    if (name_ == kMetadataKey) return depth == 1 ? Place::kMetadata : Place::kMetadataValue;
    if (depth == 1) return Place::kTensor;
    if (field_ == "dtype") return Place::kDType;
    if (field_ == "shape" || field_ == "data_offsets") return depth == 2 ? Place::kList : Place::kNumber;
    return Place::kUnknownField;
  }

  bool open(bool expected) {
    if (!expected) unexpected();
    if (keys_.size() == kDeepestNesting) fail_on(where_, name_, "JSON nested more than ", kDeepestNesting, " deep");
    keys_.emplace_back();
    return true;
  }

  // Fields that the format may gain later are passed over, as Python's reader does.
  bool unexpected() const {
    if (place() == Place::kUnknownField) return true;
    if (name_ == kMetadataKey) fail(where_, kMetadataKey, " must be an object of strings");
    if (place() == Place::kTensor) fail_on(where_, name_, "expected an object with dtype, shape and data_offsets");
    fail_on(where_, name_, field_, place() == Place::kDType ? " must be a string" : " must list integers from 0 up");
  }

  Header& header_;
  const std::string& where_;
  bool takes_any_dtype_;
  std::vector<std::set<std::string>> keys_;  // of each object or list that is open
  std::string name_;
  std::string field_;
  Entry entry_;
  int64_t offsets_ = 0;
};

// The length of the JSON in a file of `size` bytes that starts like this.
int64_t json_length(std::string_view start, int64_t size, const std::string& where) {
  if (start.size() <= kLengthBytes) fail(where, "too short for a safetensors file: ", size, " bytes");
  if (start[kLengthBytes] != '{') fail(where, "not a safetensors file", guess_kind(start));
  uint64_t length = 0;
  std::memcpy(&length, start.data(), kLengthBytes);
  if (length > kLongestHeader) fail(where, "the header claims ", length, " bytes, and the limit is ", kLongestHeader);
  if (length > size - kLengthBytes) fail(where, "truncated inside the header of ", length, " bytes");
  return static_cast<int64_t>(length);
}

int64_t byte_count(const Entry& entry, const std::string& where) {
  // An empty tensor needs strides too, so the product must fit even without the zeros.
  int64_t bytes = element_size(entry.info.dtype);
  bool empty = false;
  for (const int64_t size : entry.info.shape) {
    empty |= size == 0;
    if (size != 0 && __builtin_mul_overflow(bytes, size, &bytes)) {
      fail_on(where, entry.name, "shape ", entry.info.shape, " is too large");
    }
  }
  return empty ? 0 : bytes;
}

void check_tiling(const std::vector<Entry>& entries, int64_t data_bytes, const std::string& where) {
  int64_t covered = 0;
  for (const Entry& entry : entries) {
    const auto& [name, info, begin, end, foreign_dtype] = entry;
    const int64_t bytes = byte_count(entry, where);
    if (!foreign_dtype.empty()) {
      // Whatever it is, a value takes at least a bit.
      if (end - begin < bytes / 8) fail_on(where, name, info.shape, " cannot lie at [", begin, ", ", end, "]");
    } else if (end - begin != bytes) {
      fail_on(where, name, info.dtype, ' ', info.shape, " takes ", bytes, " bytes, but lies at [", begin, ", ", end,
              "]");
    }
    if (begin < covered) fail_on(where, name, "overlaps the tensor before it");
    if (begin > covered) fail_on(where, name, "a gap of ", begin - covered, " bytes comes before it");
    if (end > data_bytes)
      fail_on(where, name, "truncated: it ends at byte ", end, " of ", data_bytes, " bytes of data");
    covered = end;
  }
  if (covered != data_bytes) fail(where, data_bytes - covered, " bytes at the end belong to no tensor");
}

std::string json_string(const std::string& text, const std::string& where) {
  if (!is_utf8(text)) fail(where, quote(text), " is not UTF-8");
  return nlohmann::json(text).dump();
}

Header parse_json(std::string_view json, int64_t file_size, const std::string& where, bool only_to_show) {
  if (json.find('\0') != std::string_view::npos) fail(where, "the header holds a NUL");  // the parser would stop there
  Header header;
  HeaderBuilder builder(header, where, only_to_show);
  nlohmann::json::sax_parse(json.begin(), json.end(), &builder);
  std::sort(header.entries.begin(), header.entries.end(),
            [](const Entry& a, const Entry& b) { return std::pair(a.begin, a.end) < std::pair(b.begin, b.end); });
  check_tiling(header.entries, static_cast<int64_t>(file_size - kLengthBytes - json.size()), where);
  return header;
}

}  // namespace

const char* guess_kind(std::string_view start) {
  if (start.starts_with("PK\x03\x04") || start.starts_with("\x80\x02")) return "; it looks like a PyTorch pickle";
  if (start.starts_with("version https:")) return "; it looks like a Git LFS pointer";
  if (start.starts_with("GGUF")) return "; it looks like GGUF";
  const size_t first = start.find_first_not_of("\xEF\xBB\xBF \t\r\n");
  return first < start.size() && start[first] == '<' ? "; it looks like a web page" : "";
}

Header parse_header(std::string_view file, const std::string& where, bool only_to_show) {
  const int64_t length = json_length(file, std::ssize(file), where);
  return parse_json(file.substr(kLengthBytes, length), std::ssize(file), where, only_to_show);
}

Header read_header(const InputFile& file, const std::string& where, bool only_to_show) {
  constexpr int64_t kEnoughToGuess = 16;
  const int64_t length = json_length(file.bytes(0, kEnoughToGuess), file.size(), where);
  return parse_json(file.bytes(kLengthBytes, length), file.size(), where, only_to_show);
}

std::string format_header(const Header& header, const std::string& where) {
  std::string json = "{";
  const auto add_key = [&](const std::string& key) {
    json += concat(json.back() == '{' ? "" : ",", json_string(key, where), ':');
  };
  if (!header.metadata.empty()) {
    add_key(std::string(kMetadataKey));
    json += '{';
    for (const auto& [key, value] : header.metadata) {
      add_key(key);
      json += json_string(value, where);
    }
    json += '}';
  }
  for (const auto& [name, info, begin, end, foreign_dtype] : header.entries) {
    if (name == kMetadataKey) fail_on(where, name, "the format reserves this name");
    add_key(name);
    json += concat(R"({"dtype":")", kDTypeNames[static_cast<int>(info.dtype)], R"(","shape":)", info.shape,
                   R"(,"data_offsets":[)", begin, ',', end, "]}");
  }
  json += '}';
  json.append((kLengthBytes - json.size() % kLengthBytes) % kLengthBytes, ' ');
  const uint64_t length = json.size();
  if (length > kLongestHeader) fail(where, "the header needs ", length, " bytes, and the limit is ", kLongestHeader);
  return std::string(reinterpret_cast<const char*>(&length), kLengthBytes) + json;
}

}  // namespace wick::safetensors
