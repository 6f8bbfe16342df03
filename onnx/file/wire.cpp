// Checks wire types, and reads repeated fields in both of their forms.
#include "onnx/file/wire.h"

#include <utility>

namespace wick::onnx {

using protozero::pbf_wire_type;

bool Fields::next() {
  if (unread_) reader_.skip();
  return unread_ = reader_.next();
}

void Fields::take(pbf_wire_type type) {
  if (reader_.wire_type() != type) throw protozero::unknown_pbf_wire_type_exception();
  unread_ = false;
}

int64_t Fields::integer() {
  take(pbf_wire_type::varint);
  return reader_.get_int64();
}

float Fields::real() {
  take(pbf_wire_type::fixed32);
  return reader_.get_float();
}

std::string_view Fields::bytes() {
  take(pbf_wire_type::length_delimited);
  const protozero::data_view view = reader_.get_view();
  return {view.data(), view.size()};
}

void Fields::append_to(std::vector<int64_t>& values) {
  if (!has_bytes()) return values.push_back(integer());
  unread_ = false;
  for (const int64_t value : reader_.get_packed_int64()) values.push_back(value);
}

void Fields::append_to(std::vector<float>& values) {
  if (!has_bytes()) return values.push_back(real());
  unread_ = false;
  for (const float value : reader_.get_packed_float()) values.push_back(value);
}

void Fields::append_to(std::vector<double>& values) {
  if (!has_bytes()) {
    take(pbf_wire_type::fixed64);
    return values.push_back(reader_.get_double());
  }
  unread_ = false;
  for (const double value : reader_.get_packed_double()) values.push_back(value);
}

std::string_view bytes_of(std::string_view message, uint32_t tag) {
  std::string_view value;
  for (Fields f(message); f.next();) {
    if (f.tag() == tag) value = f.bytes();
  }
  return value;
}

int64_t integer_of(std::string_view message, uint32_t tag) {
  int64_t value = 0;
  for (Fields f(message); f.next();) {
    if (f.tag() == tag) value = f.integer();
  }
  return value;
}

std::vector<std::string_view> all_of(std::string_view message, uint32_t tag) {
  std::vector<std::string_view> values;
  for (Fields f(message); f.next();) {
    if (f.tag() == tag) values.push_back(f.bytes());
  }
  return values;
}

}  // namespace wick::onnx
