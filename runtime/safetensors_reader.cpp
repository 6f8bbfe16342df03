// Makes tensors over the map of a safetensors file.
#include "runtime/safetensors_reader.h"

#include <algorithm>
#include <cstring>

#include "runtime/fail.h"
#include "runtime/quote.h"
#include "wick/factories.h"

namespace wick::safetensors {

Reader::Reader(const std::string& path)
    : where_(printable(path)),
      file_(std::make_shared<const MappedFile>(path)),
      bytes_(file_->data(), static_cast<size_t>(file_->size())) {
  read_header();
}

Reader::Reader(std::string_view bytes, std::string where) : where_(std::move(where)), bytes_(bytes) { read_header(); }

void Reader::read_header() {
  Header header = parse_header(bytes_, where_);
  data_start_ = std::ssize(bytes_) - (header.entries.empty() ? 0 : header.entries.back().end);
  metadata_ = std::move(header.metadata);
  for (const Entry& entry : header.entries) entries_[entry.name] = entry;
}

bool Reader::can_map(const Entry& entry) const {
  return file_ && (data_start_ + entry.begin) % element_size(entry.info.dtype) == 0;
}

Tensor Reader::read(const Entry& entry) const {
  const TensorInfo& info = entry.info;
  const int64_t offset = data_start_ + entry.begin;
  const int64_t bytes = entry.end - entry.begin;
  if (bytes == 0) return empty(info.shape, info.dtype);
  const char* values = bytes_.data() + offset;
  // Reading any other byte as a C++ bool is undefined behaviour.
  if (info.dtype == kBool && std::any_of(values, values + bytes, [](char byte) { return (byte & ~1) != 0; })) {
    fail(where_, "tensor ", quote(entry.name), ": a bool is neither 0 nor 1");
  }
  if (can_map(entry)) {
    // Each tensor returns its own pages, so a model that converts its weights one by one never holds them twice.
    const auto release = [file = file_, offset, bytes](void*) { file->release(offset, bytes); };
    return from_blob(file_->data() + offset, info.shape, release, info.dtype);
  }
  Tensor copy = empty(info.shape, info.dtype);
  std::memcpy(copy.data_ptr(), values, bytes);
  if (file_) file_->release(offset, bytes);
  return copy;
}

Tensor Reader::read_rows(Entry entry, int64_t first, int64_t count) const {
  const int64_t row_bytes = entry.info.shape.slice(1).numel() * element_size(entry.info.dtype);
  entry.info.shape[0] = count;
  entry.begin += first * row_bytes;
  entry.end = entry.begin + count * row_bytes;
  return read(entry);
}

}  // namespace wick::safetensors
