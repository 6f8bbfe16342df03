// ONNX's element types, and its messages for tensors and their types.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "onnx/file/source.h"
#include "wick/error.h"
#include "wick/onnx/spec.h"

namespace wick::onnx {

// A file is sound, but needs what wick lacks. Opening goes on, to list all such needs.
struct Unsupported : Error {
  using Error::Error;
};

// Between wick's dtypes and the numbers of TensorProto.DataType. The first throws Unsupported.
DType dtype_of_code(int64_t code);
int code_of(DType dtype);

// Reads the TensorProtos of one file.
class TensorReader {
 public:
  // `bytes` are the source's, or its Outline.
  TensorReader(std::shared_ptr<const Source> source, std::string_view bytes)
      : source_(std::move(source)), bytes_(bytes), external_(source_->path()) {}

  // `message` lies within those bytes.
  Weight read(std::string_view message);

 private:
  Weight read_values(std::string_view message);
  Weight read_external(std::string_view message, DType dtype, const Shape& shape);

  std::shared_ptr<const Source> source_;
  std::string_view bytes_;
  ExternalFiles external_;
};

// A file that holds one TensorProto, as ONNX's test data do.
Tensor read_tensor_file(const std::string& path);

// A ValueInfoProto. Throws Unsupported unless it is a tensor's.
TensorSpec read_spec(std::string_view message);

}  // namespace wick::onnx
