// Moves tensors into and out of safetensors files.
#include "wick/safetensors.h"

#include "runtime/fail.h"
#include "runtime/file.h"
#include "runtime/quote.h"
#include "runtime/safetensors_bytes.h"
#include "runtime/safetensors_reader.h"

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

Contents read_all(const Reader& reader) { return {reader.read_all(), reader.metadata()}; }

}  // namespace

void encode(const NamedTensors& tensors, const Metadata& metadata, const std::string& where,
            const std::function<void(std::string_view)>& write) {
  const Header header{lay_out(tensors, where), metadata};
  write(format_header(header, where));
  for (const Entry& entry : header.entries) {
    const Tensor values = tensors.at(entry.name).detach().to(kCPU).contiguous();
    write({static_cast<const char*>(values.data_ptr()), static_cast<size_t>(values.nbytes())});
  }
}

Contents decode(std::string_view bytes, const std::string& where) { return read_all(Reader(bytes, where)); }

void save(const std::string& path, const NamedTensors& tensors, const Metadata& metadata) {
  AtomicFile file(path);
  encode(tensors, metadata, printable(path), [&](std::string_view bytes) { file.write(bytes); });
  file.commit();
}

Contents load(const std::string& path) { return read_all(Reader(path)); }

Listing list(const std::string& path) {
  const Reader reader(path);
  Listing listing{.metadata = reader.metadata()};
  for (const auto& [name, entry] : reader.entries()) listing.tensors[name] = entry.info;
  return listing;
}

}  // namespace wick::safetensors
