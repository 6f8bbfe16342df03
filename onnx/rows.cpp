// Follows two made-up rows through every node. The outputs alone would not do: a threshold on the largest value of a
// batch changes them only for some inputs, but that value has lost its axis of rows for all.
#include "onnx/rows.h"

#include <algorithm>
#include <array>
#include <set>

#include "onnx/interpreter.h"
#include "onnx/node_type.h"
#include "onnx/samples.h"
#include "wick/modes.h"

namespace wick::onnx {
namespace {

// With these the values decide a shape.
constexpr std::string_view kSizedByValues[] = {"Compress", "NonMaxSuppression", "NonZero", "Unique"};
// With these, indices that are not constant could pick another row's data.
constexpr std::string_view kIndexing[] = {"Gather",   "GatherElements", "GatherND",        "MaxUnpool",
                                          "RoiAlign", "Scatter",        "ScatterElements", "ScatterND"};
// These combine no elements of one tensor, and so need no trial.
constexpr std::string_view kHarmless[] = {"Add",     "And",      "Cast", "Clip",      "Div",       "Equal",
                                          "Expand",  "Identity", "Mul",  "Not",       "Or",        "Relu",
                                          "Reshape", "Squeeze",  "Sub",  "Transpose", "Unsqueeze", "Where"};

// The values that depend on those of the inputs, or nothing if a node is one that no trial can clear.
std::optional<std::set<ValueId>> varying_values(const Graph& graph) {
  std::set<ValueId> varying(graph.inputs.begin(), graph.inputs.end());
  const auto varies = [&](ValueId id) { return id != kNoValue && varying.contains(id); };
  for (const Node& node : graph.nodes) {
    if (!node.graphs.empty() || (node.op->is_random && (node.type != "Dropout" || node.inputs.size() > 2))) return {};
    if (std::ranges::none_of(node.inputs, varies) || node.type == "Shape" || node.type == "Size") continue;
    if (is_one_of(node, kSizedByValues) || (is_one_of(node, kIndexing) && varies(node.inputs[0]) &&
                                            std::any_of(node.inputs.begin() + 1, node.inputs.end(), varies))) {
      return {};
    }
    varying.insert(node.outputs.begin(), node.outputs.end());
  }
  varying.erase(kNoValue);
  if (!std::ranges::all_of(graph.outputs, varies)) return {};
  return varying;
}

// The one axis along which two rows take twice the room of one.
int64_t axis_of_rows(const Shape& one, const Shape& two) {
  const auto axis = std::ranges::mismatch(one, two).in1 - one.begin();
  Shape doubled = one;
  if (axis < std::ssize(one)) doubled[axis] *= 2;
  if (one == two || doubled != two) stop("a value has no axis of rows");
  return axis;
}

// A run of one row or of two.
struct Trial {
  std::vector<Tensor> outputs;
  std::map<ValueId, std::array<size_t, 2>> hashes;  // of each row's part of each value that varies
};

class Trials {
 public:
  Trials(Program program, std::set<ValueId> varying)
      : varying_(std::move(varying)), interpreter_(watched(std::move(program)), Device()) {}

  // The first must have one row. Each seed stands for a row.
  Trial run(std::initializer_list<uint64_t> seeds) {
    const Program& program = interpreter_.program();
    std::vector<Tensor> inputs;
    for (const uint64_t seed : seeds) {
      const std::vector<Tensor> row = sample_inputs(program.inputs, 1, seed);
      inputs.resize(row.size());
      for (size_t i = 0; i < row.size(); ++i) inputs[i] = inputs[i].defined() ? cat({inputs[i], row[i]}) : row[i];
    }
    is_pair_ = seeds.size() == 2;
    present_.outputs = interpreter_.run(inputs);
    for (size_t i = 0; i < present_.outputs.size(); ++i) {
      const Tensor& output = present_.outputs[i];
      if (output.dim() == 0 || output.size(0) != std::ssize(seeds)) stop("an output has no row for each");
      see(program.graph.outputs[i], output);
    }
    return std::exchange(present_, {});
  }

 private:
  Program watched(Program program) {
    for (Node& node : program.graph.nodes) {
      node.run = [this, plain = std::move(node.run), inputs = node.inputs](Call& c) {
        for (size_t i = 0; i < inputs.size(); ++i) {
          if (varying_.contains(inputs[i])) see(inputs[i], c[i]);
        }
        plain(c);
      };
    }
    return program;
  }

  void see(ValueId id, const Tensor& values) {
    if (!is_pair_) return void(shapes_[id] = values.sizes());
    if (present_.hashes.contains(id)) return;
    const std::vector<Tensor> rows = values.chunk(2, axis_of_rows(shapes_.at(id), values.sizes()));
    for (const size_t row : {0, 1}) {
      present_.hashes[id][row] = std::hash<std::string_view>()(view_of(rows[row].contiguous()));
    }
  }

  std::set<ValueId> varying_;
  Interpreter interpreter_;
  std::map<ValueId, Shape> shapes_;  // with one row
  bool is_pair_ = false;
  Trial present_;
};

bool is_near(const Tensor& a, const Tensor& b) {
  const Tensor wide = a.to(kFloat64);
  return a.numel() > 0 && allclose(wide, b.to(kFloat64), 0, 1e-4 * abs(wide).max().item<double>());
}

}  // namespace

bool has_independent_rows(const Program& program) try {
  const std::optional<std::set<ValueId>> varying = varying_values(program.graph);
  if (!varying) return false;
  const NoGradGuard no_grad;
  Trials trials(program, *varying);
  const Trial a = trials.run({1}), b = trials.run({2});
  const Trial ab = trials.run({1, 2}), ac = trials.run({1, 3}), cb = trials.run({3, 2});
  // A row must have the same bits beside another neighbour.
  for (const auto& [id, rows] : ab.hashes) {
    if (rows[0] != ac.hashes.at(id)[0] || rows[1] != cb.hashes.at(id)[1]) return false;
  }
  // That clears a node only if the neighbour did change in its inputs.
  const auto stayed = [&](ValueId id) {
    return ab.hashes.contains(id) && (ab.hashes.at(id) == ac.hashes.at(id) || ab.hashes.at(id) == cb.hashes.at(id));
  };
  for (const Node& node : program.graph.nodes) {
    const bool reads_values = node.type != "Shape" && node.type != "Size";
    if (reads_values && !is_one_of(node, kHarmless) && std::ranges::any_of(node.inputs, stayed)) return false;
  }
  // Nor may the number of rows, or a row's place, count for more than rounding.
  for (size_t i = 0; i < ab.outputs.size(); ++i) {
    if (!is_near(a.outputs[i], ab.outputs[i].narrow(0, 0, 1)) ||
        !is_near(b.outputs[i], ab.outputs[i].narrow(0, 1, 1))) {
      return false;
    }
  }
  return true;
} catch (const Error&) {
  return false;
}

}  // namespace wick::onnx
