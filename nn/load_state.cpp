// Module::load_state_dict: checks everything first, and only then copies.
#include <map>
#include <set>

#include "runtime/fail.h"
#include "runtime/join.h"
#include "wick/modes.h"
#include "wick/nn/module.h"

namespace wick::nn {
namespace {

constexpr const char* kWhere = "load_state_dict";

// The first few names, for a message.
std::string listed(const std::vector<std::string>& names) {
  return join_some(names, [](const std::string& name) { return concat("'", name, "'"); });
}

// Unlike equal(), this lets NaN match NaN.
bool same_values(const Tensor& a, const Tensor& b) {
  return sum((a != b) * ((a == a) + (b == b))).item<int64_t>() == 0;  // NOLINT(misc-redundant-expression)
}

}  // namespace

IncompatibleKeys Module::load_state_dict(const NamedTensors& state, bool strict) {
  const NoGradGuard no_grad;
  const Entries targets = all_state();
  std::map<const TensorImpl*, NamedTensors::const_iterator> sources;  // for each tensor, however many names it has
  std::set<std::string> known;
  for (const auto& [name, target] : targets) {
    known.insert(name);
    const auto source = state.find(name);
    if (source == state.end()) continue;
    const Tensor& values = source->second;
    if (!values.defined()) fail(kWhere, "'", name, "' is undefined");
    if (values.sizes() != target.sizes()) {
      fail(kWhere, "'", name, "' has the shape ", values.sizes(), " but the model needs ", target.sizes());
    }
    if (values.is_floating_point() != target.is_floating_point()) {
      fail(kWhere, "'", name, "' holds ", values.dtype(), " but the model needs ", target.dtype());
    }
    const auto [first, is_new] = sources.emplace(&target.impl(), source);
    if (!is_new && !same_values(first->second->second, values)) {
      fail(kWhere, "'", first->second->first, "' and '", name, "' are tied but their values differ");
    }
  }

  IncompatibleKeys keys;
  for (const auto& [name, target] : targets) {
    if (!sources.contains(&target.impl())) keys.missing_keys.push_back(name);
  }
  for (const auto& entry : state) {
    if (!known.contains(entry.first)) keys.unexpected_keys.push_back(entry.first);
  }
  if (strict && !keys.missing_keys.empty()) {
    fail(kWhere, "missing ", listed(keys.missing_keys),
         keys.unexpected_keys.empty() ? "" : "; and the model has no " + listed(keys.unexpected_keys));
  }
  if (strict && !keys.unexpected_keys.empty()) fail(kWhere, "the model has no ", listed(keys.unexpected_keys));

  for (const auto& [name, target] : targets) {
    const auto source = sources.find(&target.impl());
    if (source != sources.end() && source->second->first == name) target.copy_(source->second->second);
  }
  return keys;
}

}  // namespace wick::nn
