// Runs a graph before and after its rewrites.
#include "tests/support/onnx_plan.h"

#include <set>

#include "onnx/file/reader.h"
#include "onnx/interpreter.h"
#include "onnx/plan/optimize.h"
#include "tests/support/check.h"
#include "wick/onnx/operators.h"

namespace wick::test {
namespace {

bool is_fused(const onnx::Node& node) { return node.op == nullptr && !node.graphs.empty(); }

// Has each fused node note its result's id when it falls back on the nodes that it has replaced.
void watch_fallbacks(onnx::Graph& graph, std::set<onnx::ValueId>& declined) {
  for (onnx::Node& node : graph.nodes) {
    for (onnx::Graph& inner : node.graphs) watch_fallbacks(inner, declined);
    if (!is_fused(node)) continue;
    onnx::Run& run = node.graphs[0].nodes.back().run;
    run = [plain = run, id = node.outputs[0], &declined](onnx::Call& c) {
      declined.insert(id);
      plain(c);
    };
  }
}

std::string outline(const onnx::Graph& graph, const std::set<onnx::ValueId>& declined) {
  std::string text;
  for (const onnx::Node& node : graph.nodes) {
    text += (text.empty() ? "" : " ") + node.type + (declined.contains(node.outputs[0]) ? "?" : "");
    if (is_fused(node) || node.graphs.empty()) continue;
    for (const onnx::Graph& inner : node.graphs)
      text += (&inner == node.graphs.data() ? "(" : "|") + outline(inner, declined);
    text += ")";
  }
  return text;
}

}  // namespace

std::string PlannedGraph::fed(const Tensor& values) {
  inputs_.push_back(values);
  return input("input" + std::to_string(inputs_.size()), values.sizes(), values.dtype());
}

std::string PlannedGraph::number(double value) { return weight(full({}, value, kFloat32)); }

std::string PlannedGraph::integers(const std::vector<int64_t>& values) { return weight(tensor(values)); }

std::string PlannedGraph::plan(const Names& results, int opset, const char* file, int line) {
  for (const std::string& name : results) output(name);
  onnx::Program program = onnx::read_program(onnx::Source::copy(model(opset)));
  onnx::prepare(program, onnx::all_operators());
  onnx::check_supported(program);
  const std::vector<Tensor> expected = onnx::Interpreter(program, Device()).run(inputs_);

  onnx::optimize(program, {});
  std::set<onnx::ValueId> declined;
  watch_fallbacks(program.graph, declined);
  const std::vector<Tensor> actual = onnx::Interpreter(program, Device()).run(inputs_);
  for (size_t i = 0; i < expected.size(); ++i) {
    CHECK(actual[i].dtype() == expected[i].dtype());
    check_close(actual[i], expected[i], 2e-5, 2e-5, file, line);
  }
  return outline(program.graph, declined);
}

}  // namespace wick::test
