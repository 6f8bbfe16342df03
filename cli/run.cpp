// `wick run`: an ONNX file, from a file of inputs to a file of outputs.
#include <filesystem>

#include "cli/flags.h"
#include "cli/onnx.h"
#include "cli/output.h"
#include "formats/folder.h"
#include "runtime/fail.h"
#include "runtime/file.h"
#include "runtime/quote.h"
#include "wick/json.h"
#include "wick/safetensors.h"

namespace wick::cli {
namespace {

struct Flags {
  std::string out;
  bool plain = false;
};

// Before the run, which may be long. A slip of the hand must cost neither the model nor the inputs.
void check_out(const std::string& out, const std::string& inputs) {
  std::error_code missing;
  if (std::filesystem::equivalent(out, inputs, missing)) throw UsageError("--out would replace the inputs");
  if (std::filesystem::is_regular_file(out, missing) && std::filesystem::file_size(out, missing) > 0) {
    try {
      safetensors::list(out);
    } catch (const Error&) {
      fail(printable(out), "--out replaces only a safetensors file, and this is something else");
    }
  }
  if (const std::string folder = std::filesystem::path(out).parent_path(); !folder.empty()) make_folder(folder);
  const AtomicFile trial(out);
}

std::string report(const onnx::Model& model, const NamedTensors& outputs, bool as_json) {
  TextTable table({"output", "dtype", "shape"}, 3);
  std::vector<Json> rows;
  for (const onnx::TensorSpec& spec : model.outputs()) {
    const Tensor& output = outputs.at(spec.name);
    table.add({spec.name, to_string(output.dtype()), to_string(output.sizes())});
    const std::vector<Json> shape(output.sizes().begin(), output.sizes().end());
    rows.push_back(
        Json::object({{"name", spec.name}, {"dtype", to_string(output.dtype())}, {"shape", Json::array(shape)}}));
  }
  return as_json ? Json::object({{"outputs", Json::array(rows)}}).line() : table.text();
}

int run_run(const Arguments& arguments, const Flags& flags) {
  const auto model = onnx::Model::load(find_onnx_file(arguments.model).value_or(arguments.model),
                                       {.device = arguments.device, .optimize = !flags.plain});
  const NamedTensors inputs = read_onnx_inputs(arguments.data_path, model);
  check_out(flags.out, arguments.data_path);
  const NamedTensors outputs = model.run(inputs);
  safetensors::save(flags.out, outputs);
  print(report(model, outputs, arguments.json));
  return kSuccess;
}

}  // namespace

void declare_run(Command& parent, Arguments& arguments) {
  const auto flags = std::make_shared<Flags>();
  Command& command = parent.add_command("run", "Run an ONNX file on the tensors of a safetensors file",
                                        [flags](const Arguments& given) { return run_run(given, *flags); });
  command.add_path("MODEL", "", "An ONNX file, or a folder with a model.onnx", arguments.model);
  command.add_optional_path("--inputs", "FILE", "A safetensors file with the graph's inputs by name",
                            arguments.data_path);
  command.add_path("--out", "FILE", "The safetensors file for its outputs", flags->out);
  command.add_switch("--no-plan", "Run each node as the file has it, with nothing folded or fused", flags->plain);
  add_running_flags(command, arguments);
}

}  // namespace wick::cli
