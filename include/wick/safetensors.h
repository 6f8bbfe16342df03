// Saves and loads tensors in Hugging Face's safetensors format.
#pragma once

#include <map>
#include <string>

#include "wick/tensor.h"

namespace wick::safetensors {

/// The free-form text that a file may carry beside its tensors.
using Metadata = std::map<std::string, std::string>;

/// All that a file holds.
struct Contents {
  NamedTensors tensors;  ///< By their names in the file.
  Metadata metadata;     ///< Empty if the file has none.
};

/// What a file says about one tensor.
struct TensorInfo {
  DType dtype = kFloat32;  ///< As it is stored.
  Shape shape;             ///< Empty for a single number.
};

/// A file's contents without the values.
struct Listing {
  std::map<std::string, TensorInfo> tensors;  ///< By their names in the file.
  Metadata metadata;                          ///< Empty if the file has none.
};

/// Writes the file atomically: after an error or a crash, what was at `path` is still whole. The same arguments give
/// the same bytes. Tensors that share memory are each written in full.
void save(const std::string& path, const NamedTensors& tensors, const Metadata& metadata = {});

/// Checks the file and reads it into CPU tensors, which no later change to the file affects.
Contents load(const std::string& path);

/// Checks the file's header and size, and reads no values.
Listing list(const std::string& path);

}  // namespace wick::safetensors
