// The bytes that a model comes from, and the weights that lie in them until they are needed.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/file.h"
#include "wick/tensor.h"

namespace wick::onnx {

// A file, or bytes in memory.
class Source {
 public:
  static std::shared_ptr<const Source> open(const std::string& path);
  static std::shared_ptr<const Source> copy(std::string_view bytes);

  // Empty for bytes in memory.
  const std::string& path() const { return path_; }
  // What a message about it starts with.
  std::string where() const;
  int64_t size() const;
  void read(int64_t offset, int64_t count, void* into) const;
  // All bytes, as a tensor so that they count towards the memory limit.
  Tensor read_all() const;

 private:
  std::string path_;
  std::optional<InputFile> file_;
  std::string bytes_;
};

// The bytes of such a tensor.
std::string_view view_of(const Tensor& bytes);

// A constant tensor. A large one stays in its file, so a plan that packs it holds it only once.
class Weight {
 public:
  explicit Weight(Tensor values);
  Weight(DType dtype, const Shape& shape, std::shared_ptr<const Source> source, int64_t offset);

  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int64_t bytes() const { return shape_.numel() * element_size(dtype_); }
  // Its values on the CPU, which others may share: never write to them.
  Tensor read() const;

  // Where its TensorProto starts in the model's file, or -1 if it has none.
  int64_t place = -1;

 private:
  DType dtype_;
  Shape shape_;
  Tensor held_;
  std::shared_ptr<const Source> source_;
  int64_t offset_ = 0;
};

// The files of external data beside a model. Each is opened once.
class ExternalFiles {
 public:
  explicit ExternalFiles(std::string model_path) : model_path_(std::move(model_path)) {}

  // Throws if `location` leads out of the model's folder.
  std::shared_ptr<const Source> open(const std::string& location);

 private:
  std::string model_path_;
  std::map<std::string, std::shared_ptr<const Source>> files_;
};

}  // namespace wick::onnx
