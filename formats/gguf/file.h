// A GGUF file as a container: metadata, a list of tensors, and their bytes. It knows nothing of models.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "formats/gguf/metadata.h"
#include "runtime/file.h"
#include "wick/tensor.h"
#include "wick/weight_type.h"

namespace wick::gguf {

struct TensorInfo {
  int64_t row_bytes() const { return type.bytes(shape.back()); }
  int64_t bytes() const { return foreign_type.empty() ? type.bytes(shape.numel()) : foreign_bytes; }

  std::string name;
  WeightType type;
  Shape shape;         // as wick has it, with the adjacent dimension last; files list that one first
  int64_t offset = 0;  // from the start of the file; write() ignores it
  // The name of a type that wick lacks, and the bytes up to the next tensor. Such a one can only be listed.
  std::string foreign_type{};
  int64_t foreign_bytes = 0;
};

// Whether a file starts as these do.
bool is_gguf(const std::string& path);
// Whether a name ends in ".gguf", in any case.
bool has_extension(std::string_view name);
// What a file that does not start so seems to be, to end a message with, or else "".
std::string guess_kind(const InputFile& file);
// What the metadata says that its file holds: "model", "adapter", "mmproj" or another general.type.
std::string content_of(const Metadata& metadata);
// The same of a path. A file that cannot be read passes for a model, whose reader then says what is wrong with it.
std::string content_at(const std::string& path);

// The name of one part of a model that is split over files: "STEM-00002-of-00003.gguf".
struct Split {
  static std::optional<Split> of(const std::string& name);
  std::string name() const;

  std::string stem;
  int64_t number = 1;
  int64_t count = 1;
};

// Reads the header, and checks every size and offset against the file before it allocates anything for it.
class File {
 public:
  explicit File(const std::string& path);

  // Fails for a tensor of a type that wick lacks.
  void check_readable(const TensorInfo& tensor) const;
  // Some of a tensor's rows as they are stored: floats [count, columns], or blocks as uint8 [count, row_bytes()].
  // A vector is one row.
  Tensor read_rows(const TensorInfo& tensor, int64_t first, int64_t count) const;

  Metadata metadata;
  std::vector<TensorInfo> tensors;

 private:
  InputFile file_;
};

// Hands over the next bytes of a tensor: a CPU tensor of any dtype and shape.
using Sink = std::function<void(const Tensor& bytes)>;

// Writes a file atomically. `produce` is called for each tensor in turn, and gives it whole or in pieces.
void write(const std::string& path, const Metadata& metadata, const std::vector<TensorInfo>& tensors,
           const std::function<void(const TensorInfo& tensor, const Sink& sink)>& produce);

}  // namespace wick::gguf
