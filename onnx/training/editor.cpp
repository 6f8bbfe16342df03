// Gives readers weights of their own, binds parameters, and says how the file must follow.
#include "onnx/training/editor.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "onnx/operator.h"
#include "runtime/tensor_impl.h"

namespace wick::onnx {
namespace {

// Takes the name, or else the first of name#2, name#3, ... that is free.
std::string take_name(std::set<std::string>& taken, const std::string& name) {
  std::string unique = name;
  for (int64_t number = 2; !taken.insert(unique).second; ++number) unique = concat(name, "#", number);
  return unique;
}

Content content_of(const Weight& weight) {
  return {weight.dtype(), weight.shape(), [weight] { return weight.read(); }};
}

void replace_reads(Graph& graph, const std::map<ValueId, ValueId>& replacements) {
  const auto replace = [&](ValueId& id) {
    if (const auto found = replacements.find(id); found != replacements.end()) id = found->second;
  };
  std::ranges::for_each(graph.outputs, replace);
  for (Node& node : graph.nodes) {
    std::ranges::for_each(node.inputs, replace);
    for (Graph& inner : node.graphs) replace_reads(inner, replacements);
  }
}

}  // namespace

Editor::Editor(Program program, Device device) : done_{std::move(program)}, device_(device) {
  for (const ValueInfo& value : done_.program.values) names_.insert(value.name);
  merge_inlined_constants();
  resolve_aliases();
  reads_ = find_reads(done_.program);
}

// A function's constant has a value for each call, but the file has it once.
void Editor::merge_inlined_constants() {
  std::map<int64_t, ValueId> by_place;
  std::map<ValueId, ValueId> repeats;
  for (ValueId id = 0; id < std::ssize(program().values); ++id) {
    if (weight(id) == nullptr || weight(id)->place < 0) continue;
    if (const auto [first, is_new] = by_place.emplace(weight(id)->place, id); !is_new) repeats[id] = first->second;
  }
  replace_reads(program().graph, repeats);
}

// PyTorch's TorchScript exporter keeps one of several equal parameters, and makes the others with Identity nodes.
void Editor::resolve_aliases() {
  reads_ = find_reads(program());
  std::vector<Node> kept;
  for (Node& node : program().graph.nodes) {
    const bool copies = node.type == "Identity" && node.place >= 0 && node.outputs.size() == 1 &&
                        node.outputs[0] != kNoValue &&
                        std::ranges::count(program().graph.outputs, node.outputs[0]) == 0;
    const Weight* original = copies ? weight(node.inputs[0]) : nullptr;
    if (original == nullptr || !is_floating_point(original->dtype()) || reads_[node.inputs[0]].size() < 2) {
      kept.push_back(std::move(node));
      continue;
    }
    const auto before = aliases_.find(node.inputs[0]);
    aliases_[node.outputs[0]] = {before == aliases_.end() ? node.inputs[0] : before->second.origin, node.place};
    program().values[node.outputs[0]].weight = *original;
  }
  program().graph.nodes = std::move(kept);
}

const Weight* Editor::weight(ValueId id) const {
  if (id == kNoValue || contents_.contains(id)) return nullptr;
  const std::optional<Weight>& found = done_.program.values[id].weight;
  return found ? &*found : nullptr;
}

std::vector<Read> Editor::reads(ValueId id) const {
  std::vector<Read> found = id < std::ssize(reads_) ? reads_[id] : std::vector<Read>();
  std::erase_if(found, [](const Read& read) { return read.use == Use::kShapeOnly; });
  return found;
}

ValueId Editor::separate(ValueId id, const std::vector<Read>& readers) {
  const Weight original = *weight(id);
  if (readers.size() == reads(id).size() && (original.place >= 0 || aliases_.contains(id))) return id;
  if (!std::ranges::all_of(readers, &Read::is_movable)) return kNoValue;
  const std::string name = take_name(names_, concat(program().values[id].name, "@", readers.front().node->name));
  const ValueId copy = program().add_value(name, original);
  copies_.insert(copy);
  for (const Read& read : readers) {
    read.node->inputs[read.input] = copy;
    edits().node_inputs[read.node->place][read.input] = name;
    std::erase_if(reads_[id], [&](const Read& other) { return other.node == read.node && other.input == read.input; });
  }
  return copy;
}

// An update is often too small to change a 16-bit number, so such a parameter is float32, and a node rounds it.
Tensor Editor::bind(ValueId id, const Tensor& values, DType dtype) {
  const Tensor parameter = values.to(TensorOptions(promote_types(dtype, kFloat32)).device(device_));
  ValueId bound = id;
  if (parameter.dtype() != dtype) {
    const std::string name = program().values[id].name;
    bound = program().add_value(name);
    casts_.push_back({.name = name, .type = "Cast", .inputs = {bound}, .outputs = {id}});
    casts_.back().run = [dtype](Call& c) { c.set(c[0].to(dtype)); };
  }
  return parameters_[id] = done_.bound[bound] = parameter.requires_grad_();
}

void Editor::learn(ValueId id, Tensor values) {
  const DType dtype = weight(id)->dtype();
  if (!values.defined()) values = weight(id)->read();
  const Tensor parameter = bind(id, is_exclusive(values) ? values : values.clone(), dtype);
  save_as(id, {dtype, parameter.sizes(), [parameter, dtype] { return parameter.detach().to(dtype); }});
}

void Editor::replace(ValueId id, const Tensor& values) {
  Weight other(values);
  other.place = weight(id)->place;
  program().values[id].weight = other;
  save_as(id, content_of(other));
}

void Editor::save_as(ValueId id, Content content) { contents_[id] = std::move(content); }

std::pair<ValueId, Tensor> Editor::add_parameter(const std::string& name, const Tensor& values, DType dtype) {
  const ValueId id = program().add_value(name);
  return {id, bind(id, values, dtype)};
}

void Editor::splice(Graph& graph) {
  std::vector<Node> nodes;
  for (Node& node : graph.nodes) {
    for (Graph& inner : node.graphs) splice(inner);
    auto following = inserted_.extract(&node);
    nodes.push_back(std::move(node));
    if (following) std::ranges::move(following.mapped(), std::back_inserter(nodes));
  }
  graph.nodes = std::move(nodes);
}

Edited Editor::finish() && {
  std::set<ValueId> parted;  // the origins whose aliases are no longer all equal to them
  for (const auto& [id, content] : contents_) {
    const ValueInfo& value = program().values[id];
    parted.insert(aliases_.contains(id) ? aliases_.at(id).origin : id);
    if (aliases_.contains(id) || copies_.contains(id)) {
      edits().initializers[value.name] = content;
    } else {
      edits().tensors[value.weight->place] = content;
    }
  }
  for (const auto& [id, alias] : aliases_) {
    if (!parted.contains(alias.origin)) continue;
    edits().removed_nodes.insert(alias.place);
    edits().initializers.emplace(program().values[id].name, content_of(*program().values[id].weight));
  }
  std::set<std::string> names;
  for (const auto& [id, parameter] : parameters_) {
    done_.parameters.emplace_back(take_name(names, program().values[id].name), parameter);
    program().values[id].weight.reset();
  }
  std::vector<Node>& nodes = program().graph.nodes;
  splice(program().graph);
  nodes.insert(nodes.begin(), casts_.begin(), casts_.end());
  return std::move(done_);
}

}  // namespace wick::onnx
