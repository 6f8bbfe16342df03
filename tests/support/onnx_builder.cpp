// Spells out protobuf's wire format, apart from the library that the reader uses.
#include "tests/support/onnx_builder.h"

#include <atomic>

namespace wick::test {
namespace {

std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 128; value >>= 7) bytes += static_cast<char>(value | 128);
  return bytes + static_cast<char>(value);
}

std::string proto_float(int tag, float value) {
  return varint(tag * 8 + 5) + std::string(reinterpret_cast<const char*>(&value), sizeof value);
}

int code_of(DType dtype) {
  constexpr int kCodes[] = {9, 2, 3, 6, 7, 10, 16, 1, 11};
  return kCodes[static_cast<int>(dtype)];
}

std::string value_info(const std::string& name, DType dtype, const Shape* shape) {
  std::string type = proto_integer(1, code_of(dtype));
  if (shape != nullptr) {
    std::string dims;
    for (const int64_t size : *shape) dims += proto_bytes(1, size < 0 ? "" : proto_integer(1, size));
    type += proto_bytes(2, dims);
  }
  return proto_bytes(1, name) + proto_bytes(2, proto_bytes(1, type));
}

std::string attribute(const std::string& name, int type) { return proto_bytes(1, name) + proto_integer(20, type); }

std::string fresh_name() {
  static std::atomic<int> count = 0;
  return "value" + std::to_string(count++);
}

}  // namespace

std::string proto_integer(int tag, int64_t value) { return varint(tag * uint64_t{8}) + varint(value); }

std::string proto_bytes(int tag, std::string_view bytes) {
  return varint(tag * 8 + 2) + varint(bytes.size()) + std::string(bytes);
}

std::string onnx_tensor(const std::string& name, const Tensor& values) {
  const Tensor dense = values.detach().cpu().contiguous();
  std::string bytes;
  for (const int64_t size : dense.sizes()) bytes += proto_integer(1, size);
  return bytes + proto_integer(2, code_of(dense.dtype())) + proto_bytes(8, name) +
         proto_bytes(9, {static_cast<const char*>(dense.data_ptr()), static_cast<size_t>(dense.nbytes())});
}

OnnxAttribute::OnnxAttribute(const std::string& name, int64_t value)
    : bytes(attribute(name, 2) + proto_integer(3, value)) {}

OnnxAttribute::OnnxAttribute(const std::string& name, double value)
    : bytes(attribute(name, 1) + proto_float(2, static_cast<float>(value))) {}

OnnxAttribute::OnnxAttribute(const std::string& name, const char* value)
    : bytes(attribute(name, 3) + proto_bytes(4, value)) {}

OnnxAttribute::OnnxAttribute(const std::string& name, const Shape& values) : bytes(attribute(name, 7)) {
  for (const int64_t value : values) bytes += proto_integer(8, value);
}

OnnxAttribute::OnnxAttribute(const std::string& name, const std::vector<float>& values) : bytes(attribute(name, 6)) {
  for (const float value : values) bytes += proto_float(7, value);
}

OnnxAttribute::OnnxAttribute(const std::string& name, const std::vector<std::string>& values)
    : bytes(attribute(name, 8)) {
  for (const std::string& value : values) bytes += proto_bytes(9, value);
}

OnnxAttribute::OnnxAttribute(const std::string& name, const Tensor& value)
    : bytes(attribute(name, 4) + proto_bytes(5, onnx_tensor("", value))) {}

OnnxAttribute::OnnxAttribute(const std::string& name, const OnnxGraph& value)
    : bytes(attribute(name, 5) + proto_bytes(6, value.bytes)) {}

std::string onnx_node(const std::string& type, const Names& inputs, const Names& outputs,
                      const std::vector<OnnxAttribute>& attributes) {
  const size_t dot = type.rfind('.');
  std::string bytes = proto_bytes(4, type.substr(dot + 1));
  if (dot != std::string::npos) bytes += proto_bytes(7, type.substr(0, dot));
  for (const std::string& name : inputs) bytes += proto_bytes(1, name);
  for (const std::string& name : outputs) bytes += proto_bytes(2, name);
  for (const OnnxAttribute& one : attributes) bytes += proto_bytes(5, one.bytes);
  return bytes;
}

std::string OnnxGraph::input(const std::string& name, const Shape& shape, DType dtype) {
  bytes += proto_bytes(11, value_info(name, dtype, &shape));
  return name;
}

std::string OnnxGraph::weight(const Tensor& values, std::string name) {
  if (name.empty()) name = fresh_name();
  bytes += proto_bytes(5, onnx_tensor(name, values));
  return name;
}

std::string OnnxGraph::node(const std::string& type, const Names& inputs,
                            const std::vector<OnnxAttribute>& attributes) {
  std::string name = fresh_name();
  node_into({name}, type, inputs, attributes);
  return name;
}

void OnnxGraph::node_into(const Names& outputs, const std::string& type, const Names& inputs,
                          const std::vector<OnnxAttribute>& attributes) {
  bytes += proto_bytes(1, onnx_node(type, inputs, outputs, attributes));
}

void OnnxGraph::output(const std::string& name, DType dtype) {
  bytes += proto_bytes(12, value_info(name, dtype, nullptr));
}

void OnnxGraph::output(const std::string& name, const Shape& shape, DType dtype) {
  bytes += proto_bytes(12, value_info(name, dtype, &shape));
}

std::string OnnxGraph::model(int opset) const {
  return proto_integer(1, 10) + proto_bytes(7, proto_bytes(2, "test") + bytes) +
         proto_bytes(8, proto_integer(2, opset)) +
         proto_bytes(8, proto_bytes(1, "com.microsoft") + proto_integer(2, 1));
}

}  // namespace wick::test
