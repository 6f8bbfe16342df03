// Joins pieces, and streams them to a file.
#include "onnx/file/rope.h"

#include <algorithm>
#include <iterator>
#include <protozero/buffer_string.hpp>
#include <protozero/types.hpp>
#include <protozero/varint.hpp>

namespace wick::onnx {
namespace {

constexpr int64_t kStripBytes = 1 << 16;

// The start of a field: its key, and its value or its length.
std::string field_start(uint32_t tag, protozero::pbf_wire_type type, int64_t number) {
  std::string bytes;
  protozero::add_varint_to_buffer(&bytes, tag << 3U | static_cast<uint32_t>(type));
  protozero::add_varint_to_buffer(&bytes, static_cast<uint64_t>(number));
  return bytes;
}

}  // namespace

void Rope::add(std::string bytes) {
  size_ += std::ssize(bytes);
  pieces_.emplace_back(std::move(bytes));
}

void Rope::add_range(int64_t begin, int64_t end) {
  size_ += end - begin;
  Range* last = pieces_.empty() ? nullptr : std::get_if<Range>(&pieces_.back());
  if (last != nullptr && last->end == begin) {
    last->end = end;
  } else {
    pieces_.emplace_back(Range{begin, end});
  }
}

void Rope::add_values(std::function<Tensor()> values, int64_t bytes) {
  size_ += bytes;
  pieces_.emplace_back(std::move(values));
}

void Rope::add_field(uint32_t tag, Rope inner) {
  add(field_start(tag, protozero::pbf_wire_type::length_delimited, inner.size_));
  size_ += inner.size_;
  std::ranges::move(inner.pieces_, std::back_inserter(pieces_));
}

void Rope::add_field(uint32_t tag, std::string bytes) {
  add(field_start(tag, protozero::pbf_wire_type::length_delimited, std::ssize(bytes)));
  add(std::move(bytes));
}

void Rope::add_integer(uint32_t tag, int64_t value) { add(field_start(tag, protozero::pbf_wire_type::varint, value)); }

void Rope::write(const Source& source, const std::string& path) const {
  AtomicFile file(path);
  std::string waiting;  // most pieces have a few bytes
  const auto put = [&](std::string_view bytes) {
    if (std::ssize(waiting) + std::ssize(bytes) <= kStripBytes) {
      waiting += bytes;
      return;
    }
    file.write(waiting);
    waiting.clear();
    file.write(bytes);
  };
  std::string strip;
  for (const Piece& piece : pieces_) {
    if (const auto* bytes = std::get_if<std::string>(&piece)) {
      put(*bytes);
    } else if (const auto* range = std::get_if<Range>(&piece)) {
      for (int64_t at = range->begin; at < range->end; at += kStripBytes) {
        strip.resize(std::min(kStripBytes, range->end - at));
        source.read(at, std::ssize(strip), strip.data());
        put(strip);
      }
    } else {
      put(view_of(std::get<std::function<Tensor()>>(piece)().cpu().contiguous()));
    }
  }
  file.write(waiting);
  file.commit();
}

}  // namespace wick::onnx
