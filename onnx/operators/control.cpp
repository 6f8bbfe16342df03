// Operators that run subgraphs.
#include <algorithm>

#include "onnx/operators/axes.h"
#include "onnx/operators/row.h"

namespace wick::onnx {
namespace {

Run prepare_if(Setup& node) {
  const auto outputs = static_cast<int64_t>(node.outputs());
  return [yes = node.graph("then_branch", 0, outputs), no = node.graph("else_branch", 0, outputs)](Call& c) {
    std::vector<Value> results = c.run(c.number(0).to<bool>() ? yes : no, {});
    for (size_t i = 0; i < results.size(); ++i) c.set(std::move(results[i]), i);
  };
}

// Stacks what a body gives in each step. It does so in blocks as it goes: a step's result may be a mere view, and the
// handles of an endless loop would pile up where the memory limit does not see them.
class Steps {
 public:
  // With no step, the result has the type and the shape that the body declares.
  explicit Steps(std::optional<TensorSpec> declared) : declared_(std::move(declared)) {}

  void add(const Value& value) {
    if (!value.tensor.defined()) stop("a scan output is no tensor");
    recent_.push_back(value.tensor.unsqueeze(0));
    if (recent_.size() == kBlock) close_block();
  }

  Tensor stacked() {
    if (!recent_.empty()) close_block();
    if (!blocks_.empty()) return join(on_one_device(blocks_), 0);
    if (!declared_) stop("there is no step, and the body does not declare the type of a scan output");
    Shape shape = 0;
    for (const Dimension& d : declared_->shape.value_or(std::vector<Dimension>())) {
      shape.push_back(std::max<int64_t>(d.size, 0));
    }
    return empty(shape, declared_->dtype);
  }

 private:
  static constexpr size_t kBlock = 1024;

  void close_block() {
    blocks_.push_back(join(on_one_device(std::exchange(recent_, {})), 0));
    if (blocks_.back().numel() == 0) blocks_ = {join(on_one_device(blocks_), 0)};
  }

  std::optional<TensorSpec> declared_;
  std::vector<Tensor> recent_;
  std::vector<Tensor> blocks_;
};

// One for each of the body's outputs from `first` on.
std::vector<Steps> scan_outputs(const Graph& body, size_t first) {
  std::vector<Steps> outputs;
  for (size_t i = first; i < body.outputs.size(); ++i) outputs.emplace_back(body.declared.at(i));
  return outputs;
}

// The body takes [step, condition, carried...], and gives [condition, carried..., scan outputs...].
Run prepare_loop(Setup& node) {
  const size_t carried = std::max<size_t>(node.inputs(), 2) - 2;
  const Subgraph body = node.graph("body", static_cast<int64_t>(2 + carried), -1);
  if (node[body].outputs.size() < 1 + std::max(carried, node.outputs())) node.refuse("whose body gives too few values");
  if (!node.has_input(0) && !node.has_input(1)) node.refuse("that has neither a trip count nor a condition to end it");
  return [carried, body, fresh = scan_outputs(node[body], 1 + carried)](Call& c) {
    const int64_t trips = c.has(0) ? integer_at(c, 0) : INT64_MAX;
    std::vector<Value> state{c.has(1) ? c.value(1) : full({}, true)};
    for (size_t i = 0; i < carried; ++i) state.push_back(c.value(2 + i));
    const auto goes_on = [&] {
      const Tensor& condition = state[0].tensor;
      if (!condition.defined() || condition.numel() != 1) stop("the condition must be one bool");
      return condition.item<bool>();
    };
    std::vector<Steps> scanned = fresh;
    for (int64_t step = 0; step < trips && (!c.has(1) || goes_on()); ++step) {
      state.insert(state.begin(), tensor(step));
      state = c.run(body, std::move(state));
      for (size_t i = 0; i < scanned.size(); ++i) scanned[i].add(state[1 + carried + i]);
      state.resize(1 + carried);
    }
    for (size_t i = 0; i < c.outputs(); ++i) {
      if (c.wants(i)) c.set(i < carried ? std::move(state[1 + i]) : scanned[i - carried].stacked(), i);
    }
  };
}

// The axis along which Scan cuts an input or stacks an output.
struct ScanAxis {
  int64_t axis = 0;
  bool is_reversed = false;
};

std::vector<ScanAxis> scan_axes(Setup& node, const std::string& kind, size_t count) {
  const std::vector<int64_t> axes = node.integers("scan_" + kind + "_axes");
  const std::vector<int64_t> directions = node.integers("scan_" + kind + "_directions");
  if ((!axes.empty() && axes.size() != count) || (!directions.empty() && directions.size() != count)) {
    node.refuse("without one axis and one direction for each scan ", kind);
  }
  std::vector<ScanAxis> all(count);
  for (size_t i = 0; i < axes.size(); ++i) all[i].axis = axes[i];
  for (size_t i = 0; i < directions.size(); ++i) {
    if (directions[i] != 0 && directions[i] != 1) node.refuse("with the direction ", directions[i]);
    all[i].is_reversed = directions[i] == 1;
  }
  return all;
}

// The body takes [carried..., slices...], and gives [carried..., scan outputs...].
Run prepare_scan(Setup& node) {
  const auto inputs = static_cast<int64_t>(node.inputs()), outputs = static_cast<int64_t>(node.outputs());
  const int64_t cut = node.integer("num_scan_inputs");
  if (cut < 1 || cut > inputs || inputs - cut > outputs) node.refuse("with num_scan_inputs = ", cut);
  const auto carried = static_cast<size_t>(inputs - cut);
  const Subgraph body = node.graph("body", inputs, outputs);
  return [carried, body, from = scan_axes(node, "input", cut), to = scan_axes(node, "output", outputs - carried),
          fresh = scan_outputs(node[body], carried)](Call& c) {
    std::vector<Tensor> sources;
    for (const ScanAxis& along : from) {
      const Tensor x = c[carried + sources.size()];
      sources.push_back(x.movedim(axis_in(along.axis, x.dim()), 0));
      if (sources.back().size(0) != sources[0].size(0)) stop("the scan inputs differ in length");
    }
    std::vector<Value> state(carried);
    for (size_t i = 0; i < carried; ++i) state[i] = c.value(i);
    std::vector<Steps> scanned = fresh;
    for (int64_t step = 0; step < sources[0].size(0); ++step) {
      for (size_t i = 0; i < from.size(); ++i) state.emplace_back(sources[i][from[i].is_reversed ? -1 - step : step]);
      state = c.run(body, std::move(state));
      for (size_t i = 0; i < scanned.size(); ++i) scanned[i].add(state[carried + i]);
      state.resize(carried);
    }
    for (size_t i = 0; i < carried; ++i) c.set(std::move(state[i]), i);
    for (size_t i = 0; i < to.size(); ++i) {
      const Tensor y = scanned[i].stacked();
      c.set((to[i].is_reversed ? flip(y, 0) : y).movedim(0, axis_in(to[i].axis, y.dim())), carried + i);
    }
  };
}

Run prepare_sequence_map(Setup& node) {
  const auto inputs = static_cast<int64_t>(node.inputs()), outputs = static_cast<int64_t>(node.outputs());
  return [body = node.graph("body", inputs, outputs)](Call& c) {
    const size_t length = c.sequence(0).size();
    std::vector<std::vector<Tensor>> results(c.outputs());
    for (size_t step = 0; step < length; ++step) {
      std::vector<Value> samples;
      for (size_t i = 0; i < c.inputs(); ++i) {
        const Value& input = c.value(i);
        if (input.sequence && input.sequence->size() != length) stop("the sequences differ in length");
        samples.push_back(input.sequence ? (*input.sequence)[step] : input);
      }
      const std::vector<Value> mapped = c.run(body, std::move(samples));
      for (size_t i = 0; i < mapped.size(); ++i) {
        if (!mapped[i].tensor.defined()) stop("the body's output ", i, " is no tensor");
        results[i].push_back(mapped[i].tensor);
      }
    }
    for (size_t i = 0; i < results.size(); ++i) c.set(std::move(results[i]), i);
  };
}

}  // namespace

WICK_ONNX_OPERATOR(If, 1, {1, 1, kMany}, prepare_if);
WICK_ONNX_OPERATOR(Loop, 1, {0, kMany, kMany}, prepare_loop);
WICK_ONNX_OPERATOR(Scan, 9, {1, kMany, kMany}, prepare_scan);
WICK_ONNX_OPERATOR(SequenceMap, 17, {1, kMany, kMany}, prepare_sequence_map);

}  // namespace wick::onnx
