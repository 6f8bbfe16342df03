// Counts a program's operators and weights.
#include "onnx/summary.h"

#include "onnx/file/reader.h"
#include "onnx/operator.h"
#include "wick/onnx/operators.h"

namespace wick::onnx {

Summary summary_of(const Program& program) {
  Summary summary;
  summary.producer = program.producer;
  summary.opset = program.opset;
  summary.metadata = program.metadata;
  summary.inputs = program.inputs;
  summary.outputs = program.outputs;
  summary.unsupported = program.unsupported;
  for_each_node(program.graph, [&](const Node& node) { ++summary.operators[node.type]; });
  for (const ValueInfo& value : program.values) {
    if (!value.weight) continue;
    summary.weight_values += value.weight->shape().numel();
    summary.weight_bytes += value.weight->bytes();
  }
  return summary;
}

Summary summarize(const std::string& path) {
  Program program = read_program(Source::open(path));
  prepare(program, all_operators());
  return summary_of(program);
}

}  // namespace wick::onnx
