// What all optimizers share: groups, the walk over the parameters, and the state dict.
#include "wick/optim/optimizer.h"

#include <cmath>
#include <set>

#include "optim/state.h"
#include "runtime/fail.h"
#include "wick/factories.h"
#include "wick/modes.h"
#include "wick/profiler.h"

namespace wick::optim {
namespace {

// Squared gradients underflow in 16 bits, so buffers are never narrower than float32.
Tensor new_buffer(const Tensor& parameter) {
  return zeros(parameter.sizes(), parameter.options().dtype(promote_types(parameter.dtype(), kFloat32)));
}

void check_numbers(const char* optimizer, const std::map<std::string, double>& options) {
  for (const auto& [name, value] : options) {
    if (!std::isfinite(value) || value < 0) fail(optimizer, name, " must be finite and not negative, but is ", value);
  }
}

}  // namespace

void Optimizer::add_group(const std::vector<Tensor>& parameters, const Options& options) {
  check_numbers(name_, options);
  check_(name_, options);
  if (parameters.empty() && groups_.empty()) fail(name_, "the list of parameters is empty");
  std::set<const TensorImpl*> seen;
  for (const Tensor& known : this->parameters()) seen.insert(&known.impl());
  for (size_t i = 0; i < parameters.size(); ++i) {
    const Tensor& parameter = parameters[i];
    if (!parameter.defined()) fail(name_, "parameter ", i, " is undefined");
    if (!parameter.is_leaf()) fail(name_, "parameter ", i, " is the result of an op, so it never gets a gradient");
    if (!seen.insert(&parameter.impl()).second) fail(name_, "parameter ", i, " is listed more than once");
  }
  groups_.push_back({parameters, std::vector<State>(parameters.size()), options});
}

void Optimizer::step() {
  struct Work {
    const Tensor* parameter;
    Tensor values;
    Tensor gradient;
    State* state;
    const Options* options;
  };
  const ProfileSpan span("optimizer");
  const NoGradGuard no_grad;

  // Everything that can fail comes first, so that a step happens for all parameters or for none.
  std::vector<Work> works;
  for (Group& group : groups_) {
    const std::vector<std::string> names = buffer_names(group.options);
    for (size_t i = 0; i < group.parameters.size(); ++i) {
      const Tensor& parameter = group.parameters[i];
      const Tensor& gradient = parameter.grad();
      if (!gradient.defined()) continue;
      if (gradient.sizes() != parameter.sizes() || gradient.device() != parameter.device() ||
          gradient.dtype() != parameter.dtype() || !parameter.is_floating_point()) {
        fail(name_, "a ", parameter.dtype(), " parameter ", parameter.sizes(), " on ", parameter.device(),
             " cannot take a ", gradient.dtype(), " gradient ", gradient.sizes(), " on ", gradient.device());
      }
      State& state = group.states[i];
      for (const std::string& name : names) {
        if (!state.buffers.contains(name)) state.buffers.emplace(name, new_buffer(parameter));
        const Tensor& buffer = state.buffers.at(name);
        if (buffer.sizes() != parameter.sizes() || buffer.device() != parameter.device()) {
          fail(name_, "a parameter was ", buffer.sizes(), " on ", buffer.device(), " at an earlier step, and is now ",
               parameter.sizes(), " on ", parameter.device());
        }
      }
      works.push_back({&parameter, parameter.contiguous(), gradient.contiguous(), &state, &group.options});
    }
  }

  for (const Work& work : works) {
    if (!work.state->buffers.empty()) ++work.state->step;
    update(work.values, work.gradient, *work.state, *work.options);
    if (!work.parameter->is_contiguous()) work.parameter->copy_(work.values);
  }
}

void Optimizer::zero_grad(bool set_to_none) {
  for (const Group& group : groups_) {
    for (const Tensor& parameter : group.parameters) {
      Tensor& gradient = parameter.mutable_grad();
      if (!gradient.defined()) continue;
      gradient = set_to_none ? Tensor() : gradient.detach().contiguous().zero_();
    }
  }
}

std::vector<Tensor> Optimizer::parameters() const {
  std::vector<Tensor> all;
  for (const Group& group : groups_) all.insert(all.end(), group.parameters.begin(), group.parameters.end());
  return all;
}

double Optimizer::option(const std::string& name, size_t group) const {
  if (group >= groups_.size()) fail(name_, "there is no group ", group, ", as there are only ", groups_.size());
  const auto found = groups_[group].options.find(name);
  if (found == groups_[group].options.end()) fail(name_, "there is no option '", name, "'");
  return found->second;
}

void Optimizer::set_option(const std::string& name, double value, size_t group) {
  const double before = option(name, group);
  if (before == value) return;
  // In place, as a schedule must not run out of memory after the weights have taken their step.
  Options& options = groups_[group].options;
  options[name] = value;
  try {
    check_numbers(name_, options);
    check_(name_, options);
  } catch (...) {
    options[name] = before;
    throw;
  }
}

NamedTensors Optimizer::state_dict() const {
  NamedTensors entries;
  size_t index = 0;
  for (size_t g = 0; g < groups_.size(); ++g) {
    const Group& group = groups_[g];
    const std::string group_prefix = concat("param_groups.", g, ".");
    entries[group_prefix + "params"] = count_entry(static_cast<int64_t>(group.parameters.size()));
    for (const auto& [name, value] : group.options) entries[group_prefix + name] = real_entry(value);
    for (const State& state : group.states) {
      const std::string prefix = concat("state.", index++, ".");
      if (state.step == 0) continue;
      entries[prefix + "step"] = count_entry(state.step);
      for (const auto& [name, buffer] : state.buffers) entries[prefix + name] = buffer;
    }
  }
  return entries;
}

void Optimizer::load_state_dict(const NamedTensors& state) {
  const std::string where = concat(name_, "::load_state_dict");
  const NoGradGuard no_grad;
  std::set<std::string> used;
  const auto use = [&used](const std::string& name) -> const std::string& { return *used.insert(name).first; };

  std::vector<Group> groups = groups_;
  size_t index = 0;
  for (size_t g = 0; g < groups.size(); ++g) {
    Group& group = groups[g];
    const std::string group_prefix = concat("param_groups.", g, ".");
    const int64_t count = read_count(where, state, use(group_prefix + "params"));
    if (count != static_cast<int64_t>(group.parameters.size())) {
      fail(where, "group ", g, " has ", group.parameters.size(), " parameters, but the state has ", count);
    }
    for (auto& [name, value] : group.options) value = read_real(where, state, use(group_prefix + name));
    check_numbers(name_, group.options);
    check_(name_, group.options);

    for (size_t i = 0; i < group.parameters.size(); ++i) {
      const Tensor& parameter = group.parameters[i];
      const std::string prefix = concat("state.", index++, ".");
      group.states[i] = {};
      if (!state.contains(prefix + "step")) continue;
      group.states[i].step = read_count(where, state, use(prefix + "step"));
      for (const std::string& name : buffer_names(group.options)) find_entry(where, state, prefix + name);
      for (auto entry = state.lower_bound(prefix); entry != state.end() && entry->first.starts_with(prefix); ++entry) {
        if (!used.insert(entry->first).second) continue;
        if (entry->second.sizes() != parameter.sizes()) {
          fail(where, "'", entry->first, "' is ", entry->second.sizes(), ", but its parameter is ", parameter.sizes());
        }
        group.states[i].buffers[entry->first.substr(prefix.size())] = new_buffer(parameter).copy_(entry->second);
      }
    }
  }
  for (const auto& entry : state) {
    if (!used.contains(entry.first)) fail(where, "the state has an unexpected '", entry.first, "'");
  }
  groups_ = std::move(groups);
}

}  // namespace wick::optim
