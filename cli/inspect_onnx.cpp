// `wick inspect` for an ONNX file: its inputs, outputs and operators, the memory that it needs, and what wick lacks.
#include "cli/onnx.h"
#include "cli/output.h"
#include "onnx/inputs.h"
#include "onnx/samples.h"
#include "runtime/fail.h"
#include "runtime/join.h"
#include "runtime/quote.h"
#include "wick/json.h"
#include "wick/system.h"

namespace wick::cli {
namespace {

// What a trial on made-up inputs may take beside the weights.
constexpr int64_t kTrialBytes = int64_t{2} << 30;

struct Memory {
  std::optional<int64_t> bytes;
  std::string remark;  // the inputs that it was measured on, or why it was not
};

Memory measure(const std::string& path, const onnx::Summary& summary, const std::string& inputs_path) {
  if (!summary.unsupported.empty()) return {{}, "the model cannot be opened"};
  const bool is_made_up = inputs_path.empty();
  if (is_made_up && onnx::may_never_end(summary)) return {{}, "a Loop needs real inputs: give --inputs"};
  if (is_made_up) set_memory_limit(4 * summary.weight_bytes + kTrialBytes);
  try {
    const auto model = onnx::Model::load(path);
    const std::vector<Tensor> inputs = is_made_up
                                           ? onnx::sample_inputs(model.inputs(), 1, 0)
                                           : onnx::in_order(model.inputs(), read_onnx_inputs(inputs_path, model));
    std::vector<Tensor> outputs;
    for (int run = 0; run < 3; ++run) model.run(inputs, outputs);  // the later ones follow the plan
    const std::string shapes = join(inputs, ", ", [](const Tensor& input) { return to_string(input.sizes()); });
    return {memory_stats().peak_reserved, inputs.empty() ? "without inputs" : "for inputs of " + shapes};
  } catch (const Error& error) {
    if (!is_made_up) throw;
    return {{}, concat("give --inputs, since made-up ones do not run (", error.what(), ")")};
  }
}

Json json_of(const std::vector<onnx::TensorSpec>& specs) {
  std::vector<Json> items;
  for (const onnx::TensorSpec& spec : specs) {
    std::vector<Json> sizes;
    for (const onnx::Dimension& d : spec.shape.value_or(std::vector<onnx::Dimension>()))
      sizes.push_back(d.size >= 0 ? Json(d.size) : d.name.empty() ? Json(nullptr) : Json(d.name));
    items.push_back(Json::object({{"name", spec.name},
                                  {"dtype", to_string(spec.dtype)},
                                  {"shape", spec.shape ? Json::array(sizes) : Json(nullptr)}}));
  }
  return Json::array(items);
}

std::string as_json(const onnx::Summary& summary, const Memory& memory) {
  std::vector<std::string> unsupported;
  unsupported.reserve(summary.unsupported.size());
  for (const auto& [lack, count] : summary.unsupported) unsupported.push_back(lack);
  return Json::object({{"kind", "onnx"},
                       {"producer", summary.producer},
                       {"opset", summary.opset},
                       {"inputs", json_of(summary.inputs)},
                       {"outputs", json_of(summary.outputs)},
                       {"operators", Json::object({summary.operators.begin(), summary.operators.end()})},
                       {"values", summary.weight_values},
                       {"bytes", summary.weight_bytes},
                       {"memory", memory.bytes ? Json(*memory.bytes) : Json(nullptr)},
                       {"metadata", summary.metadata},
                       {"unsupported", unsupported}})
      .line();
}

std::string as_table(const onnx::Summary& summary, const Memory& memory) {
  std::string text = concat("ONNX, opset ", summary.opset, ", written by ", quote(summary.producer), "\n");
  for (const onnx::TensorSpec& spec : summary.inputs)
    text += concat("input ", quote(spec.name), ": ", to_string(spec), "\n");
  for (const onnx::TensorSpec& spec : summary.outputs)
    text += concat("output ", quote(spec.name), ": ", to_string(spec), "\n");
  TextTable table({"operator", "nodes"}, 1);
  for (const auto& [type, count] : summary.operators) table.add({type, grouped(count)});
  text += concat(table.text(), "weights: ", grouped(summary.weight_values),
                 " values; size: ", size_text(static_cast<double>(summary.weight_bytes)), "\n");
  text += concat("memory: ", memory.bytes ? size_text(static_cast<double>(*memory.bytes)) + " " : "not measured; ",
                 memory.remark, "\n");
  for (const auto& [key, value] : summary.metadata) text += concat("metadata ", quote(key), ": ", quote(value), "\n");
  for (const auto& [lack, count] : summary.unsupported)
    text += concat("unsupported: ", lack, count > 1 ? concat(" (", count, " times)") : "", "\n");
  return text;
}

}  // namespace

void inspect_onnx(const std::string& path, const Arguments& arguments) {
  const onnx::Summary summary = onnx::summarize(path);
  const Memory memory = measure(path, summary, arguments.data_path);
  print(arguments.json ? as_json(summary, memory) : as_table(summary, memory));
}

}  // namespace wick::cli
