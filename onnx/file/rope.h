// The bytes of a file that is yet to be written, as pieces whose sizes are known before their values are.
#pragma once

#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "onnx/file/source.h"

namespace wick::onnx {

class Rope {
 public:
  int64_t size() const { return size_; }

  void add(std::string bytes);
  // A range of the source that write() is given.
  void add_range(int64_t begin, int64_t end);
  // The values of a tensor, which is made only while it is written.
  void add_values(std::function<Tensor()> values, int64_t bytes);
  // A protobuf field that holds `inner`.
  void add_field(uint32_t tag, Rope inner);
  void add_field(uint32_t tag, std::string bytes);
  void add_integer(uint32_t tag, int64_t value);

  // Replaces the file in one step.
  void write(const Source& source, const std::string& path) const;

 private:
  struct Range {
    int64_t begin, end;
  };
  using Piece = std::variant<std::string, Range, std::function<Tensor()>>;

  std::vector<Piece> pieces_;
  int64_t size_ = 0;
};

}  // namespace wick::onnx
