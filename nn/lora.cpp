// Keeps a model's adapters, and puts their wrappers into its tree and takes them out.
#include "wick/nn/lora.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <set>

#include "nn/lora_layers.h"
#include "nn/lora_names.h"
#include "runtime/fail.h"
#include "runtime/quote.h"
#include "wick/modes.h"

namespace wick::nn {

using lora::kWhere;
using lora::Target;

namespace {

lora::Wrapper* as_wrapper(Module& module) { return dynamic_cast<lora::Wrapper*>(&module); }

uint64_t new_identity() {
  static std::atomic<uint64_t> count = 0;
  return ++count;
}

// A module that an adapter covers.
struct Place {
  std::string path;
  std::string saved_path;  // in PEFT's tree, where the out_proj of adapted attention lies one level deeper
  Target target;
  std::shared_ptr<lora::Update> update{};

  std::string name_of(bool is_a) const {
    return lora::tensor_name(saved_path, target.kind == Target::kEmbedding, is_a);
  }
};

// Parents come before their children.
std::vector<Place> find_places(Module& model, const std::string& head, const lora::Rules& rules) {
  std::vector<Place> places;
  for (const auto& [path, module] : model.named_modules()) {
    if (path.empty() || path.ends_with(".base_layer") || dynamic_cast<lora::Update*>(module) != nullptr) continue;
    const Target target = lora::describe(*module);
    if (!places.empty() && places.back().target.kind == Target::kAttention &&
        path == places.back().path + ".out_proj") {
      places.push_back({path, places.back().path + ".base_layer.out_proj", target});
    } else if (rules.targets(path, target.kind == Target::kLinear && path != head)) {
      places.push_back({path, path, target});
    } else {
      continue;
    }
    if (target.kind == Target::kUnsupported) {
      fail(kWhere, "the target ", quote(path),
           " is not a Linear, an Embedding or a MultiheadAttention, nor a Conv2d of one group");
    }
  }
  if (places.empty())
    fail(kWhere, "no module of the model matches the targets ", quote(rules.describe_targets()),
         rules.describe_targets() == "all-linear" ? "; that is a target_pattern, and no module's name" : "");
  return places;
}

// As in PEFT, one of the two starts at zero.
Tensor first_values(const Shape& shape, const Target& target, bool is_a) {
  const Tensor values = zeros(shape, target.options);
  if (target.kind == Target::kEmbedding) return is_a ? values : values.normal_();
  const double bound = 1 / std::sqrt(static_cast<double>(std::max<int64_t>(target.inputs * target.kernel.numel(), 1)));
  return is_a ? values.uniform_(-bound, bound) : values;
}

Tensor given_values(const NamedTensors& weights, const std::string& name, const Shape& shape, const Target& target) {
  const auto found = weights.find(name);
  if (found == weights.end() || !found->second.defined()) fail(kWhere, "the adapter lacks ", quote(name));
  const Tensor& values = found->second;
  if (values.sizes() != shape || !values.is_floating_point()) {
    fail(kWhere, quote(name), " is ", values.dtype(), " ", values.sizes(), ", but the model and the rank need floats ",
         shape);
  }
  if (!all(isfinite(values)).item<bool>()) fail(kWhere, quote(name), " is not finite");
  return empty(shape, target.options).copy_(values);
}

}  // namespace

struct Adapters::State {
  struct Adapter {
    LoraConfig config;
    std::vector<Place> places;
    uint64_t identity = new_identity();
  };

  Module& model;
  std::string head;
  std::shared_ptr<lora::Choice> choice = std::make_shared<lora::Choice>();
  std::map<std::string, Adapter> adapters{};
  std::map<std::string, std::shared_ptr<Module>> wrappers{};  // by path, so that parents come first
  bool merged = false;
  uint64_t identity = new_identity();

  const Adapter& find(const std::string& name) const {
    const auto found = adapters.find(name);
    if (found == adapters.end()) fail(kWhere, "there is no adapter ", quote(name));
    return found->second;
  }

  void check_unmerged() const {
    if (merged) fail(kWhere, "the adapter ", quote(choice->active()), " is merged; unmerge() it first");
  }

  void check_usable(const std::string& name) const {
    if (name == choice->active()) return;
    check_unmerged();
    if (!name.empty()) find(name);
  }
};

Adapters::Adapters(Module& model, const std::string& head) : state_(new State{model, head}) {}

Adapters::~Adapters() = default;

void Adapters::add(const std::string& name, const LoraConfig& config) { add(name, config, nullptr); }

void Adapters::add(const std::string& name, const LoraConfig& config, const NamedTensors& weights) {
  add(name, config, &weights);
}

void Adapters::add(const std::string& name, const LoraConfig& config, const NamedTensors* weights) {
  State& state = *state_;
  state.check_unmerged();
  if (name.empty()) fail(kWhere, "an adapter needs a name");
  if (contains(name)) fail(kWhere, "there is an adapter ", quote(name), " already");
  for (const auto& [path, module] : state.model.named_modules()) {
    if (as_wrapper(*module) != nullptr && &as_wrapper(*module)->choice() != state.choice.get()) {
      fail(kWhere, quote(path), " is adapted by another Adapters object");
    }
  }

  const NoGradGuard no_grad;
  const lora::Rules rules(config);
  std::vector<Place> places = find_places(state.model, state.head, rules);
  std::set<std::string> used;
  for (Place& place : places) {
    const auto matrix = [&](Shape shape, bool is_a) {
      for (const int64_t taps : place.target.kernel) shape.push_back(is_a ? taps : 1);
      const std::string& saved_name = *used.insert(place.name_of(is_a)).first;
      return weights != nullptr ? given_values(*weights, saved_name, shape, place.target)
                                : first_values(shape, place.target, is_a);
    };
    const int64_t rank = rules.rank(place.path);
    const Tensor a = matrix({rank, place.target.inputs}, true);
    place.update = std::make_shared<lora::Update>(a, matrix({place.target.outputs, rank}, false),
                                                  rules.scale(place.path), config.lora_dropout);
  }
  for (const auto& entry : weights != nullptr ? *weights : NamedTensors()) {
    if (!used.contains(entry.first)) fail(kWhere, "the tensor ", quote(entry.first), " belongs to none of the targets");
  }

  // A parent that calls a Linear as such takes no wrapper, and only trying shows that.
  const bool is_first = state.adapters.empty();
  const std::vector<Tensor> base = is_first ? state.model.parameters() : std::vector<Tensor>();
  const State::Adapter& added = state.adapters[name] = {config, std::move(places)};
  try {
    for (const Place& place : added.places) {
      if (!state.wrappers.contains(place.path)) {
        const std::shared_ptr<Module> wrapper = lora::wrap(state.model.get_submodule(place.path), state.choice);
        state.model.replace_submodule(place.path, wrapper);
        state.wrappers[place.path] = wrapper;
      }
      as_wrapper(*state.wrappers[place.path])->attach(name, place.update);
    }
  } catch (...) {
    remove(name);
    throw;
  }
  for (const Tensor& parameter : base) parameter.requires_grad_(false);
  if (is_first) state.choice->activate(name);
}

void Adapters::remove(const std::string& name) {
  State& state = *state_;
  state.check_unmerged();
  const std::vector<Place>& places = state.find(name).places;
  for (auto place = places.rbegin(); place != places.rend(); ++place) {
    const auto found = state.wrappers.find(place->path);
    if (found == state.wrappers.end()) continue;
    lora::Wrapper& wrapper = *as_wrapper(*found->second);
    wrapper.detach(name);
    if (!wrapper.is_empty()) continue;
    state.model.replace_submodule(place->path, wrapper.unwrapped(nullptr));
    state.wrappers.erase(found);
  }
  if (state.choice->active() == name) state.choice->activate("");
  state.adapters.erase(name);
}

bool Adapters::contains(const std::string& name) const { return state_->adapters.contains(name); }

std::vector<std::string> Adapters::names() const {
  std::vector<std::string> all;
  all.reserve(state_->adapters.size());
  for (const auto& entry : state_->adapters) all.push_back(entry.first);
  return all;
}

const LoraConfig& Adapters::config(const std::string& name) const { return state_->find(name).config; }

std::vector<Tensor> Adapters::parameters(const std::string& name) const {
  std::vector<Tensor> all;
  for (const Place& place : state_->find(name).places) all.insert(all.end(), {place.update->a, place.update->b});
  return all;
}

NamedTensors Adapters::state_dict(const std::string& name) const {
  NamedTensors all;
  for (const Place& place : state_->find(name).places) {
    all[place.name_of(true)] = place.update->a.detach();
    all[place.name_of(false)] = place.update->b.detach();
  }
  return all;
}

uint64_t Adapters::identity(const std::string& name) const {
  return name.empty() ? state_->identity : contains(name) ? state_->find(name).identity : 0;
}

CompactMatrix Adapters::base_weight(const std::string& path) const {
  if (const auto found = state_->wrappers.find(path); found != state_->wrappers.end())
    return lora::weight_of(*found->second);
  for (const auto& [name, module] : state_->model.named_modules()) {
    if (name == path) return lora::weight_of(*module);
  }
  return {};
}

void Adapters::activate(const std::string& name) {
  state_->check_usable(name);
  state_->choice->activate(name);
}

std::string Adapters::active() const { return state_->choice->active(); }

void Adapters::merge(const std::string& name) {
  State& state = *state_;
  state.check_unmerged();
  state.find(name);
  const NoGradGuard no_grad;
  const AutocastGuard full_precision(kFloat32);
  std::map<std::string, std::shared_ptr<Module>> plain;
  for (const auto& [path, module] : state.wrappers) {
    lora::Wrapper& wrapper = *as_wrapper(*module);
    plain[path] = wrapper.unwrapped(wrapper.find(name));
  }
  for (const auto& [path, module] : plain) state.model.replace_submodule(path, module);
  state.choice->activate(name);
  state.merged = true;
}

void Adapters::unmerge() {
  State& state = *state_;
  if (!state.merged) return;
  for (const auto& [path, wrapper] : state.wrappers) {
    wrapper->to(lora::describe(*state.model.get_submodule(path)).options.device());  // the model may have moved
  }
  for (const auto& [path, wrapper] : state.wrappers) state.model.replace_submodule(path, wrapper);
  state.merged = false;
}

bool Adapters::is_merged() const { return state_->merged; }

AdapterRows::AdapterRows(Adapters& adapters, const std::vector<std::string>& names, const AdapterRowsOptions& options) {
  const Packing& packing = options.packing;
  if (names.empty() || options.dim < 0) fail("AdapterRows", "expected a name for each row, and a dimension from 0 on");
  if (packing.defined() && packing.sequences() != std::ssize(names)) {
    fail("AdapterRows", "there are ", names.size(), " names for ", packing.sequences(), " sequences");
  }
  std::vector<lora::Run> runs;
  for (int64_t i = 0; i < std::ssize(names); ++i) {
    adapters.state_->check_usable(names[i]);
    if (runs.empty() || runs.back().adapter != names[i]) runs.push_back({names[i]});
    runs.back().rows += packing.defined() ? packing.length(i) : 1;
  }
  selection_ = adapters.state_->choice->select({.runs = std::move(runs), .dim = options.dim});
}

}  // namespace wick::nn
