// Groups of parameters, and the bridge that keeps one of wick's optimizers in step with them.
#include "torch/optim/optimizer.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <typeinfo>

#include "runtime/fail.h"
#include "wick/modes.h"

namespace torch {

using wick::concat;
using wick::fail;

namespace optim {

std::unique_ptr<OptimizerOptions> OptimizerOptions::clone() const {
  fail("OptimizerOptions", "these cannot be copied: derive them from OptimizerCloneableOptions");
}
double OptimizerOptions::get_lr() const { fail("OptimizerOptions", "these do not override get_lr()"); }
void OptimizerOptions::set_lr(double /*lr*/) { fail("OptimizerOptions", "these do not override set_lr()"); }

OptimizerParamGroup::OptimizerParamGroup(std::vector<Tensor> params, std::unique_ptr<OptimizerOptions> options)
    : params_(std::move(params)), options_(std::move(options)) {}

OptimizerParamGroup::OptimizerParamGroup(const OptimizerParamGroup& other)
    : params_(other.params_), options_(other.options_ ? other.options_->clone() : nullptr) {}

const OptimizerOptions& OptimizerParamGroup::options() const {
  if (!options_) fail("OptimizerParamGroup", "the group has no options");
  return *options_;
}

OptimizerOptions& OptimizerParamGroup::options() {
  return const_cast<OptimizerOptions&>(std::as_const(*this).options());
}

Optimizer::Optimizer(const std::vector<OptimizerParamGroup>& param_groups, std::unique_ptr<OptimizerOptions> defaults)
    : defaults_(std::move(defaults)) {
  if (!defaults_) fail("Optimizer", "the default options are null");
  for (const OptimizerParamGroup& group : param_groups) Optimizer::add_param_group(group);
}

Optimizer::Optimizer(std::vector<Tensor> parameters, std::unique_ptr<OptimizerOptions> defaults)
    : Optimizer(std::vector{OptimizerParamGroup(std::move(parameters))}, std::move(defaults)) {}

Optimizer::~Optimizer() = default;

void Optimizer::add_param_group(const OptimizerParamGroup& param_group) {
  for (const Tensor& parameter : param_group.params()) {
    if (!parameter.is_leaf()) fail("Optimizer", "a parameter is the result of an op, so it never gets a gradient");
  }
  param_groups_.emplace_back(param_group.params(),
                             (param_group.has_options() ? param_group.options() : defaults()).clone());
}

void Optimizer::zero_grad(bool set_to_none) {
  for (const OptimizerParamGroup& group : param_groups_) {
    for (const Tensor& parameter : group.params()) {
      Tensor& gradient = parameter.mutable_grad();
      if (gradient.defined()) gradient = set_to_none ? Tensor() : gradient.detach().zero_();
    }
  }
}

std::vector<Tensor>& Optimizer::parameters() {
  if (param_groups_.empty()) fail("Optimizer", "there is no group of parameters");
  return param_groups_.front().params();
}

void Optimizer::add_parameters(const std::vector<Tensor>& parameters) {
  this->parameters().insert(this->parameters().end(), parameters.begin(), parameters.end());
}

size_t Optimizer::size() const noexcept {
  size_t count = 0;
  for (const OptimizerParamGroup& group : param_groups_) count += group.params().size();
  return count;
}

void Optimizer::save(serialize::OutputArchive& /*archive*/) const {}
void Optimizer::load(serialize::InputArchive& /*archive*/) {}

serialize::OutputArchive& operator<<(serialize::OutputArchive& archive, const Optimizer& optimizer) {
  optimizer.save(archive);
  return archive;
}

serialize::InputArchive& operator>>(serialize::InputArchive& archive, Optimizer& optimizer) {
  optimizer.load(archive);
  return archive;
}

}  // namespace optim

namespace detail {
namespace {

using Groups = std::vector<optim::OptimizerParamGroup>;

std::vector<NamedOptions::Field> fields_of(const optim::OptimizerOptions& options) {
  return const_cast<NamedOptions&>(static_cast<const NamedOptions&>(options)).fields();
}

// Adds all tensors under `key`, with their dotted names.
void flatten(serialize::InputArchive& archive, const std::string& prefix, const std::string& key, int depth,
             wick::NamedTensors& state) {
  if (Tensor tensor; archive.try_read(key, tensor)) state[prefix + key] = tensor;
  serialize::InputArchive nested;
  if (depth == 1 || !archive.try_read(key, nested)) return;
  for (const std::string& inner : nested.keys()) flatten(nested, concat(prefix, key, '.'), inner, depth - 1, state);
}

}  // namespace

double NamedOptions::get_lr() const { return fields_of(*this).front().get(); }
void NamedOptions::set_lr(double lr) { fields().front().set(lr); }

// A program may edit the groups between any two steps. Options are copied over each time, and other parameters mean a
// new optimizer that takes over the state of those that stay.
class NativeOptimizer::Bridge {
 public:
  Bridge(const NamedOptions& usual, AddGroup add_group) : usual_(usual.clone()), add_group_(add_group) {}

  std::vector<NamedOptions::Field> fields(const optim::OptimizerOptions& options) const {
    const optim::OptimizerOptions& usual = *usual_;
    if (typeid(options) != typeid(usual)) fail("Optimizer", "a group has the options of another kind of optimizer");
    return fields_of(options);
  }
  std::vector<NamedOptions::Field> usual_fields() const { return fields_of(*usual_); }

  // Null if there are no parameters.
  wick::optim::Optimizer* sync(const Groups& groups) {
    if (!knows(groups)) rebuild(groups);
    for (size_t g = 0; g < used_.size(); ++g) {
      const std::vector<NamedOptions::Field> options = fields(groups[used_[g]].options());
      // Switches go off first and on last, so that no step between is a combination that is refused.
      for (const auto& field : options) {
        if (field.flag != nullptr && !*field.flag) native_->set_option(field.name, 0, g);
      }
      for (const auto& field : options) native_->set_option(field.name, field.get(), g);
    }
    return native_.get();
  }

  // All that can fail comes first.
  void load(const Groups& groups, const wick::NamedTensors& state) {
    if (sync(groups) == nullptr) {
      if (!state.empty()) fail("Optimizer", "it has no parameters, but the saved one has");
      return;
    }
    std::vector<std::pair<NamedOptions::Field, double>> options;
    for (size_t g = 0; g < used_.size(); ++g) {
      for (const auto& field : fields(groups[used_[g]].options())) {
        const auto saved = state.find(concat("param_groups.", g, '.', field.name));
        if (saved != state.end()) options.emplace_back(field, saved->second.item<double>());
      }
    }
    native_->load_state_dict(state);
    for (const auto& [field, value] : options) field.set(value);
  }

 private:
  bool knows(const Groups& groups) const {
    return std::equal(groups.begin(), groups.end(), known_.begin(), known_.end(),
                      [](const auto& group, const auto& was) {
                        return std::equal(group.params().begin(), group.params().end(), was.begin(), was.end(),
                                          [](const Tensor& a, const Tensor& b) { return a.is_same(b); });
                      });
  }

  void rebuild(const Groups& groups) {
    std::unique_ptr<wick::optim::Optimizer> fresh;
    std::vector<std::vector<Tensor>> known;
    std::vector<size_t> used;
    std::map<const wick::TensorImpl*, size_t> numbers;
    for (const auto& group : groups) {
      // A tied weight is listed under each of its names, and is updated once.
      std::vector<Tensor> distinct;
      for (const Tensor& parameter : group.params()) {
        if (numbers.emplace(&parameter.impl(), numbers.size()).second) distinct.push_back(parameter);
      }
      if (!distinct.empty()) {
        add_group_(fresh, distinct);
        used.push_back(known.size());
      }
      known.push_back(group.params());
    }
    if (native_ && fresh) carry_state(numbers, *fresh);
    native_ = std::move(fresh);
    known_ = std::move(known);
    used_ = std::move(used);
  }

  void carry_state(const std::map<const wick::TensorImpl*, size_t>& numbers, wick::optim::Optimizer& fresh) const {
    wick::NamedTensors state = fresh.state_dict();
    const wick::NamedTensors old = native_->state_dict();
    const std::vector<Tensor> parameters = native_->parameters();
    for (size_t i = 0; i < parameters.size(); ++i) {
      const auto number = numbers.find(&parameters[i].impl());
      if (number == numbers.end()) continue;
      const std::string prefix = concat("state.", i, '.');
      for (auto entry = old.lower_bound(prefix); entry != old.end() && entry->first.starts_with(prefix); ++entry) {
        state[concat("state.", number->second, '.', entry->first.substr(prefix.size()))] = entry->second;
      }
    }
    fresh.load_state_dict(state);
  }

  std::unique_ptr<optim::OptimizerOptions> usual_;
  AddGroup add_group_;
  std::unique_ptr<wick::optim::Optimizer> native_;
  std::vector<std::vector<Tensor>> known_;  // the groups that native_ was made from
  std::vector<size_t> used_;                // those of them that it has, since it takes no empty one
};

NativeOptimizer::NativeOptimizer(const Groups& param_groups, const NamedOptions& defaults, const NamedOptions& usual,
                                 AddGroup add_group)
    : Optimizer(Groups(), defaults.clone()), bridge_(std::make_unique<Bridge>(usual, add_group)) {
  for (const auto& group : param_groups) NativeOptimizer::add_param_group(group);
  bridge_->sync(param_groups_);  // throws now what step() would throw later
}

NativeOptimizer::NativeOptimizer(NativeOptimizer&& other) noexcept = default;
NativeOptimizer& NativeOptimizer::operator=(NativeOptimizer&& other) noexcept = default;
NativeOptimizer::~NativeOptimizer() = default;

void NativeOptimizer::add_param_group(const optim::OptimizerParamGroup& param_group) {
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): its options change
  optim::OptimizerParamGroup group = param_group;
  if (group.has_options()) {
    const auto own = bridge_->fields(group.options());
    const auto usual = bridge_->usual_fields();
    const auto inherited = fields_of(defaults());
    const auto is_usual = [&](size_t i) { return own[i].get() == usual[i].get(); };
    // The two betas count as one option.
    const bool betas = own.size() > 2 && std::string_view(own[1].name) == "beta1";
    const bool usual_betas = betas && is_usual(1) && is_usual(2);
    for (size_t i = 0; i < own.size(); ++i) {
      if (betas && (i == 1 || i == 2) ? usual_betas : is_usual(i)) own[i].set(inherited[i].get());
    }
  }
  Optimizer::add_param_group(group);
}

Tensor NativeOptimizer::step(LossClosure closure) {
  Tensor loss;
  if (closure) {
    const wick::AutoGradMode gradients(true);
    loss = closure();
  }
  if (auto* native = bridge_->sync(param_groups_)) native->step();
  return loss;
}

void NativeOptimizer::save(serialize::OutputArchive& archive) const {
  const auto* native = bridge_->sync(param_groups_);
  if (native == nullptr) return;
  for (const auto& [name, tensor] : native->state_dict()) archive.write(name, tensor);
}

void NativeOptimizer::load(serialize::InputArchive& archive) {
  constexpr int kDepth = 3;  // of "state.0.step"
  wick::NamedTensors state;
  for (const char* key : {"param_groups", "state"}) flatten(archive, "", key, kDepth, state);
  bridge_->load(param_groups_, state);
}

}  // namespace detail
}  // namespace torch
