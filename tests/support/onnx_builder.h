// Writes small ONNX files for tests.
#pragma once

#include <string>
#include <vector>

#include "wick/tensor.h"

namespace wick::test {

// The fields of a protobuf message, to be joined with +.
std::string proto_integer(int tag, int64_t value);
std::string proto_bytes(int tag, std::string_view bytes);

// A TensorProto with raw data.
std::string onnx_tensor(const std::string& name, const Tensor& values);

class OnnxGraph;

// An AttributeProto: {"axis", 1}, {"alpha", 0.5}, {"mode", "edge"}, {"pads", Shape{1, 1}}, {"body", graph}.
struct OnnxAttribute {
  OnnxAttribute(const std::string& name, int value) : OnnxAttribute(name, int64_t{value}) {}
  OnnxAttribute(const std::string& name, int64_t value);
  OnnxAttribute(const std::string& name, double value);
  OnnxAttribute(const std::string& name, const char* value);
  OnnxAttribute(const std::string& name, const Shape& values);
  OnnxAttribute(const std::string& name, const std::vector<float>& values);
  OnnxAttribute(const std::string& name, const std::vector<std::string>& values);
  OnnxAttribute(const std::string& name, const Tensor& value);
  OnnxAttribute(const std::string& name, const OnnxGraph& value);
  explicit OnnxAttribute(std::string message) : bytes(std::move(message)) {}

  std::string bytes;
};

using Names = std::vector<std::string>;

// A NodeProto. A type with a dot has a domain.
std::string onnx_node(const std::string& type, const Names& inputs, const Names& outputs,
                      const std::vector<OnnxAttribute>& attributes = {});

// The methods that make a value return its name:
//   g.output(g.node("Relu", {g.input("x", {-1, 4})}));
class OnnxGraph {
 public:
  // A size of -1 may vary.
  std::string input(const std::string& name, const Shape& shape, DType dtype = kFloat32);
  // Without a name, it gets one that no other graph has.
  std::string weight(const Tensor& values, std::string name = {});
  std::string node(const std::string& type, const Names& inputs, const std::vector<OnnxAttribute>& attributes = {});
  // The same with the names of the results given.
  void node_into(const Names& outputs, const std::string& type, const Names& inputs,
                 const std::vector<OnnxAttribute>& attributes = {});
  // Without a shape, or with one.
  void output(const std::string& name, DType dtype = kFloat32);
  void output(const std::string& name, const Shape& shape, DType dtype = kFloat32);

  // The ModelProto.
  std::string model(int opset = 21) const;

  std::string bytes;  // the GraphProto
};

}  // namespace wick::test
