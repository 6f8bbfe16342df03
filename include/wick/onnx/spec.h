// What an ONNX graph says about the tensors that it takes and gives.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "wick/dtype.h"

namespace wick::onnx {

/// One dimension of an input or an output.
struct Dimension {
  int64_t size = -1;   ///< -1 if it may vary.
  std::string name{};  ///< The file's name for one that varies, such as "batch". It may be empty.
};

/// An input or an output of a graph.
struct TensorSpec {
  std::string name;                               ///< As in the file.
  DType dtype = kFloat32;                         ///< The element type.
  std::optional<std::vector<Dimension>> shape{};  ///< Empty if not even the number of dimensions is known.
};

/// The type and the shape, as "float32 [batch, 3, 224, ?]".
std::string to_string(const TensorSpec& spec);

}  // namespace wick::onnx
