// The bytes of a model's file without the values of its large tensors, which are most of it.
#pragma once

#include <memory>
#include <string_view>

#include "onnx/file/source.h"

namespace wick::onnx {

// Each byte keeps its offset. What is left out is never touched, so it takes neither time nor memory.
class Outline {
 public:
  // Bytes that are no message throw a protozero::exception.
  explicit Outline(const Source& source);

  // A TensorProto's raw data may be missing here, and must be read from the source.
  std::string_view bytes() const { return {bytes_.get(), static_cast<size_t>(source_.size())}; }

 private:
  enum class Kind : uint8_t;
  static Kind kind_of_field(Kind message, uint32_t tag);
  void load(std::string_view message, Kind kind, int depth);
  void load(std::string_view range);

  const Source& source_;
  std::unique_ptr<char[]> bytes_;
  int64_t loaded_ = 0;  // the end of the last read; reads only go forward
};

}  // namespace wick::onnx
