// Finds an ONNX file, and reads its inputs.
#include "cli/onnx.h"

#include <strings.h>

#include <algorithm>
#include <filesystem>

#include "formats/folder.h"
#include "wick/safetensors.h"

namespace wick::cli {

bool has_onnx_extension(const std::string& name) {
  return strcasecmp(std::filesystem::path(name).extension().c_str(), ".onnx") == 0;
}

std::optional<std::string> find_onnx_file(const std::string& model) {
  std::error_code unreadable;
  if (!std::filesystem::is_directory(model, unreadable))
    return has_onnx_extension(model) ? std::optional(model) : std::nullopt;
  const std::string file = path_in(model, "model.onnx");
  return exists(file) && !exists(path_in(model, kWeightsFile)) ? std::optional(file) : std::nullopt;
}

NamedTensors read_onnx_inputs(const std::string& path, const onnx::Model& model) {
  if (path.empty()) return {};
  NamedTensors inputs = safetensors::load(path).tensors;
  if (std::ranges::find(model.inputs(), "target", &onnx::TensorSpec::name) == model.inputs().end())
    inputs.erase("target");
  return inputs;
}

}  // namespace wick::cli
