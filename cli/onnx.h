// What the commands that take an ONNX file share.
#pragma once

#include <optional>
#include <string>

#include "cli/commands.h"
#include "wick/onnx.h"

namespace wick::cli {

bool has_onnx_extension(const std::string& name);

// `model` itself if it is named as an ONNX file, or the model.onnx of a folder that has no other weights.
std::optional<std::string> find_onnx_file(const std::string& model);

// The tensors of a safetensors file, or none for an empty path. The `target` of training data is left out.
NamedTensors read_onnx_inputs(const std::string& path, const onnx::Model& model);

// What `wick inspect` prints for such a file.
void inspect_onnx(const std::string& path, const Arguments& arguments);

}  // namespace wick::cli
