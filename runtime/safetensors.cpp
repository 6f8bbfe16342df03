// Moves tensors into and out of safetensors files.
#include "wick/safetensors.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <utility>

#include "runtime/fail.h"
#include "runtime/file.h"
#include "runtime/quote.h"
#include "runtime/safetensors_header.h"
#include "wick/factories.h"

namespace wick::safetensors {
namespace {

// The widest dtypes go first, which leaves every tensor aligned with no padding between them.
std::vector<Entry> lay_out(const NamedTensors& tensors, const std::string& where) {
  std::vector<Entry> entries;
  int64_t offset = 0;
  for (const int64_t width : {8, 4, 2, 1}) {
    for (const auto& [name, tensor] : tensors) {
      if (!tensor.defined()) fail(where, "tensor ", quote(name), " is undefined");
      if (tensor.element_size() != width) continue;
      entries.push_back({name, {tensor.dtype(), tensor.sizes()}, offset, offset + tensor.nbytes()});
      offset = entries.back().end;
    }
  }
  return entries;
}

Header header_of(const MappedFile& file, const std::string& path) {
  return parse_header({file.data(), static_cast<size_t>(file.size())}, printable(path));
}

Tensor tensor_at(const std::shared_ptr<const MappedFile>& file, int64_t offset, int64_t bytes, const TensorInfo& info) {
  if (bytes == 0) return empty(info.shape, info.dtype);
  char* values = file->data() + offset;
  if (offset % element_size(info.dtype) == 0) {
    // Each tensor returns its own pages, so a model that converts its weights one by one never holds them twice.
    const auto release = [file, offset, bytes](void*) { file->release(offset, bytes); };
    return from_blob(values, info.shape, release, info.dtype);
  }
  Tensor copy = empty(info.shape, info.dtype);
  std::memcpy(copy.data_ptr(), values, bytes);
  file->release(offset, bytes);
  return copy;
}

}  // namespace

void save(const std::string& path, const NamedTensors& tensors, const Metadata& metadata) {
  const std::string where = printable(path);
  const Header header{lay_out(tensors, where), metadata};
  AtomicFile file(path);
  file.write(format_header(header, where));
  for (const Entry& entry : header.entries) {
    const Tensor values = tensors.at(entry.name).detach().to(kCPU).contiguous();
    file.write({static_cast<const char*>(values.data_ptr()), static_cast<size_t>(values.nbytes())});
  }
  file.commit();
}

Contents load(const std::string& path) {
  const auto file = std::make_shared<const MappedFile>(path);
  Header header = header_of(*file, path);
  const int64_t data_start = file->size() - (header.entries.empty() ? 0 : header.entries.back().end);
  Contents contents{.metadata = std::move(header.metadata)};
  for (const auto& [name, info, begin, end] : header.entries) {
    // Reading any other byte as a C++ bool is undefined behaviour.
    const char* data = file->data() + data_start;
    if (info.dtype == kBool && std::any_of(data + begin, data + end, [](char byte) { return (byte & ~1) != 0; })) {
      fail(printable(path), "tensor ", quote(name), ": a bool is neither 0 nor 1");
    }
    contents.tensors[name] = tensor_at(file, data_start + begin, end - begin, info);
  }
  return contents;
}

Listing list(const std::string& path) {
  Header header = header_of(MappedFile(path), path);
  Listing listing{.metadata = std::move(header.metadata)};
  for (const Entry& entry : header.entries) listing.tensors[entry.name] = entry.info;
  return listing;
}

}  // namespace wick::safetensors
