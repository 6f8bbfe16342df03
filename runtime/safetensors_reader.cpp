// Reads the values of a safetensors file into tensors.
#include "runtime/safetensors_reader.h"

#include <algorithm>
#include <cstring>

#include "runtime/fail.h"
#include "runtime/quote.h"
#include "wick/factories.h"

namespace wick::safetensors {

Reader::Reader(const std::string& path) : where_(printable(path)), file_(std::make_shared<const InputFile>(path)) {
  take(read_header(*file_, where_), file_->size());
}

Reader::Reader(std::string_view bytes, std::string where) : where_(std::move(where)), bytes_(bytes) {
  take(parse_header(bytes_, where_), std::ssize(bytes_));
}

void Reader::take(Header header, int64_t file_size) {
  data_start_ = file_size - (header.entries.empty() ? 0 : header.entries.back().end);
  metadata_ = std::move(header.metadata);
  for (const Entry& entry : header.entries) entries_[entry.name] = entry;
}

Tensor Reader::read(const Entry& entry) const {
  Tensor values = empty(entry.info.shape, entry.info.dtype);
  const int64_t bytes = entry.end - entry.begin;
  if (bytes == 0) return values;
  auto* start = static_cast<char*>(values.data_ptr());
  if (file_) {
    file_->read(data_start_ + entry.begin, bytes, start);
  } else {
    std::memcpy(start, bytes_.data() + data_start_ + entry.begin, bytes);
  }
  // Reading any other byte as a C++ bool is undefined behaviour.
  if (entry.info.dtype == kBool && std::any_of(start, start + bytes, [](char byte) { return (byte & ~1) != 0; })) {
    fail(where_, "tensor ", quote(entry.name), ": a bool is neither 0 nor 1");
  }
  return values;
}

NamedTensors Reader::read_all() const {
  NamedTensors tensors;
  for (const auto& [name, entry] : entries_) tensors[name] = read(entry);
  return tensors;
}

Tensor Reader::read_rows(Entry entry, int64_t first, int64_t count) const {
  const int64_t row_bytes = entry.info.shape.slice(1).numel() * element_size(entry.info.dtype);
  entry.info.shape[0] = count;
  entry.begin += first * row_bytes;
  entry.end = entry.begin + count * row_bytes;
  return read(entry);
}

}  // namespace wick::safetensors
