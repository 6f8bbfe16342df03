// Reads a safetensors file a piece at a time, for callers that convert what they read and must not hold it all.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "runtime/file.h"
#include "runtime/safetensors_header.h"

namespace wick::safetensors {

class Reader {
 public:
  // Opens the file and checks its header.
  explicit Reader(const std::string& path);
  // Reads from bytes that outlive it.
  Reader(std::string_view bytes, std::string where);

  const Metadata& metadata() const { return metadata_; }
  const std::map<std::string, Entry>& entries() const { return entries_; }
  // What a message about it starts with.
  const std::string& where() const { return where_; }

  // Each gives tensors with memory of their own.
  Tensor read(const Entry& entry) const;
  NamedTensors read_all() const;
  // Some slices of the first dimension, which must exist.
  Tensor read_rows(Entry entry, int64_t first, int64_t count) const;

 private:
  void take(Header header, int64_t file_size);

  std::string where_;
  std::shared_ptr<const InputFile> file_;  // null without a file
  std::string_view bytes_;
  int64_t data_start_ = 0;
  Metadata metadata_;
  std::map<std::string, Entry> entries_;
};

}  // namespace wick::safetensors
