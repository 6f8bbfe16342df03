// Module::load_state_dict: matches the names of a state with those of a module.
#include <set>

#include "nn/assign_state.h"
#include "runtime/fail.h"
#include "runtime/join.h"
#include "wick/nn/compact.h"

namespace wick::nn {
namespace {

constexpr const char* kWhere = "load_state_dict";

// The first few names, for a message.
std::string listed(const std::vector<std::string>& names) {
  return join_some(names, [](const std::string& name) { return concat("'", name, "'"); });
}

// Undefined if the state has no such name.
Tensor values_for(const std::string& name, const Tensor& target, const NamedTensors& state) {
  const auto found = state.find(name);
  if (found == state.end()) return {};
  const Tensor& values = found->second;
  if (!values.defined()) fail(kWhere, "'", name, "' is undefined");
  if (values.sizes() != target.sizes()) {
    fail(kWhere, "'", name, "' has the shape ", values.sizes(), " but the model needs ", target.sizes());
  }
  if (values.is_floating_point() != target.is_floating_point()) {
    fail(kWhere, "'", name, "' holds ", values.dtype(), " but the model needs ", target.dtype());
  }
  return values;
}

// Any one in a tree, or null.
const detail::CompactLayer* find_compact(const Module& module) {
  const auto* found = dynamic_cast<const detail::CompactLayer*>(&module);
  for (const auto& child : module.registered().children) {
    if (found == nullptr) found = find_compact(*child->module);
  }
  return found;
}

}  // namespace

IncompatibleKeys Module::load_state_dict(const NamedTensors& state, bool strict) {
  check_plain_members();
  const detail::CompactLayer* compact = find_compact(*this);
  const NamedTensors prepared = compact != nullptr ? compact->prepare_state(*this, state) : NamedTensors();
  const NamedTensors& given = compact != nullptr ? prepared : state;
  std::vector<Assignment> assignments;
  std::set<std::string> known;
  for (const auto& [name, target] : all_state()) {
    known.insert(name);
    assignments.push_back({name, target, values_for(name, target, given)});
  }

  IncompatibleKeys keys{.missing_keys = missing_names(assignments)};
  for (const auto& entry : given) {
    if (!known.contains(entry.first)) keys.unexpected_keys.push_back(entry.first);
  }
  if (strict && !keys.missing_keys.empty()) {
    fail(kWhere, "missing ", listed(keys.missing_keys),
         keys.unexpected_keys.empty() ? "" : "; and the model has no " + listed(keys.unexpected_keys));
  }
  if (strict && !keys.unexpected_keys.empty()) fail(kWhere, "the model has no ", listed(keys.unexpected_keys));

  assign_state(kWhere, std::move(assignments));
  return keys;
}

}  // namespace wick::nn
