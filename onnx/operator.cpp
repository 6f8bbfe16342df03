// Finds each node's operator, hands it the attributes, and lists all that wick lacks.
#include "onnx/operator.h"

#include <algorithm>

#include "onnx/file/tensors.h"
#include "runtime/quote.h"

namespace wick::onnx {
namespace {

void prepare_node(const Program& program, Node& node, std::span<const Operator* const> operators) {
  const auto found = std::ranges::find_if(operators, [&](const Operator* op) { return node.type == op->type; });
  if (found == operators.end()) throw Unsupported("the operator " + printable(node.type));
  const Operator& op = **found;
  for (std::vector<ValueId>* list : {&node.inputs, &node.outputs}) {
    // In a list of any length, a gap at the end still counts.
    if ((list == &node.inputs ? op.arity.inputs : op.arity.outputs) == kMany) continue;
    while (!list->empty() && list->back() == kNoValue) list->pop_back();
  }
  Setup setup(program, node);
  if (node.opset < op.since) setup.refuse("of opset ", node.opset, ", as the oldest that it knows is ", op.since);
  if (std::ssize(node.inputs) > op.arity.inputs) setup.refuse("with ", node.inputs.size(), " inputs");
  if (std::ssize(node.outputs) > op.arity.outputs) setup.refuse("with ", node.outputs.size(), " outputs");
  for (int i = 0; i < op.arity.required; ++i) {
    if (!setup.has_input(i)) setup.refuse("without its input ", i);
  }
  node.op = &op;
  node.run = op.prepare(setup);
  setup.check_all_read();
}

void prepare_graph(Program& program, Graph& graph, std::span<const Operator* const> operators) {
  for (Node& node : graph.nodes) {
    try {
      prepare_node(program, node, operators);
    } catch (const Unsupported& lack) {
      ++program.unsupported[lack.what()];
    } catch (const OutOfMemory&) {
      throw;
    } catch (const Error& error) {
      fail(program.source->where(), describe(node), ": ", error.what());
    }
    for (Graph& inner : node.graphs) prepare_graph(program, inner, operators);
  }
}

template <class T>
T or_empty(const T* value) {
  return value != nullptr ? *value : T();
}

}  // namespace

const Weight* Setup::weight(size_t i) const {
  if (!has_input(i)) return nullptr;
  const std::optional<Weight>& weight = program_.values[node_.inputs[i]].weight;
  return weight ? &*weight : nullptr;
}

bool Setup::is_fed(size_t i) const {
  return has_input(i) && std::ranges::count(program_.graph.inputs, node_.inputs[i]) > 0;
}

template <class T>
const T* Setup::find(std::string_view name, bool required) {
  const auto found = node_.attributes.find(name);
  if (found == node_.attributes.end()) {
    if (required) refuse("without the attribute ", name);
    return nullptr;
  }
  read_.insert(found->first);
  const T* value = std::get_if<T>(&found->second);
  if (value == nullptr) refuse("with an attribute ", name, " of another type than ONNX gives it");
  return value;
}

int64_t Setup::integer(std::string_view name, std::optional<int64_t> fallback) {
  const auto* value = find<int64_t>(name, !fallback);
  return value != nullptr ? *value : fallback.value_or(0);
}

bool Setup::flag(std::string_view name, bool fallback) {
  const int64_t value = integer(name, fallback ? 1 : 0);
  if (value != 0 && value != 1) refuse("with ", name, " = ", value);
  return value == 1;
}

float Setup::real(std::string_view name, std::optional<float> fallback) {
  const auto* value = find<float>(name, !fallback);
  return value != nullptr ? *value : fallback.value_or(0);
}

std::string Setup::text(std::string_view name, const char* fallback) {
  const auto* value = find<std::string>(name, fallback == nullptr);
  return value != nullptr ? *value : fallback;
}

DType Setup::dtype(std::string_view name, std::optional<DType> fallback) {
  return fallback && !has(name) ? *fallback : dtype_of_code(integer(name));
}

int Setup::choice(std::string_view name, std::initializer_list<std::string_view> choices) {
  const auto* value = find<std::string>(name, false);
  if (value == nullptr) return 0;
  const auto* found = std::ranges::find(choices, *value);
  if (found == choices.end()) refuse("with ", name, " = ", quote(*value));
  return static_cast<int>(found - choices.begin());
}

std::vector<int64_t> Setup::integers(std::string_view name) {
  return or_empty(find<std::vector<int64_t>>(name, false));
}

std::vector<float> Setup::reals(std::string_view name) { return or_empty(find<std::vector<float>>(name, false)); }

std::vector<std::string> Setup::texts(std::string_view name) {
  return or_empty(find<std::vector<std::string>>(name, false));
}

Tensor Setup::tensor(std::string_view name) {
  const auto* value = find<Weight>(name, false);
  return value != nullptr ? value->read() : Tensor();
}

Subgraph Setup::graph(std::string_view name, int64_t inputs, int64_t outputs) {
  const Subgraph index = *find<Subgraph>(name, true);
  const Graph& graph = (*this)[index];
  if ((inputs >= 0 && std::ssize(graph.inputs) != inputs) || (outputs >= 0 && std::ssize(graph.outputs) != outputs)) {
    refuse("whose ", name, " takes ", graph.inputs.size(), " values and gives ", graph.outputs.size(),
           ", which does not fit the node");
  }
  return index;
}

void Setup::check_all_read() const {
  std::string unread;
  for (const auto& [name, value] : node_.attributes) {
    if (!read_.contains(name)) unread += concat(unread.empty() ? "" : " and ", quote(name));
  }
  if (!unread.empty()) refuse("with the attribute ", unread);
}

void Setup::refuse_for(const std::string& reason) const { throw Unsupported(concat(node_.type, " ", reason)); }

int64_t axis_in(int64_t axis, int64_t rank) {
  if (axis < -rank || axis >= rank) stop("the axis ", axis, " is out of range for ", rank, " dimensions");
  return axis < 0 ? axis + rank : axis;
}

void prepare(Program& program, std::span<const Operator* const> operators) {
  prepare_graph(program, program.graph, operators);
}

void check_supported(const Program& program) {
  if (program.unsupported.empty()) return;
  std::string list;
  for (const auto& [lack, count] : program.unsupported) {
    list += concat("\n  ", lack, count > 1 ? concat(" (", count, " times)") : "");
  }
  fail(program.source->where(), "the model needs what wick lacks:", list);
}

}  // namespace wick::onnx
