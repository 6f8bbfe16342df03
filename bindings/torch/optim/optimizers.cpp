// The five optimizers. wick has three of them, and the other two are update rules on its base, composed of ops.
#include <cmath>

#include "runtime/ops/map.h"
#include "torch/optim.h"
#include "wick/ops.h"
#include "wick/optim/optimizer.h"

namespace torch::optim {
namespace {

using Fields = std::vector<detail::NamedOptions::Field>;

template <class Native>
void add_to(std::unique_ptr<wick::optim::Optimizer>& native, const std::vector<Tensor>& parameters) {
  if (native) return static_cast<Native&>(*native).add_param_group(parameters, {});
  native = std::make_unique<Native>(parameters);
}

const Tensor& square_into(const Tensor& out, const Tensor& x) {
  wick::map_into(wick::Op("square", out), wick::kernels::map::mul, out, out.dtype(), {x, x});
  return out;
}

const Tensor& root_into(const Tensor& out, const Tensor& x) {
  wick::map_into(wick::Op("sqrt", out), wick::kernels::map::sqrt, out, out.dtype(), {x});
  return out;
}

// What the two composed rules share. They work in place alone. Any option that is not negative suits them.
template <class TorchOptions>
class Composed : public wick::optim::Optimizer {
 public:
  void add_param_group(const std::vector<Tensor>& parameters, TorchOptions options) {
    Options named;
    for (const auto& field : options.fields()) named[field.name] = field.get();
    add_group(parameters, named);
  }

 protected:
  Composed(const char* name, const std::vector<Tensor>& parameters)
      : Optimizer(name, [](const char* /*name*/, const Options& /*options*/) {}) {
    add_param_group(parameters, {});
  }

  int scratch_count() const override { return 2; }

  // The gradient with the weight decay, in the first scratch tensor. Its square is in the second.
  static const Tensor& decayed(const Tensor& parameter, const Tensor& gradient, const State& state,
                               const Options& options) {
    const Tensor& g = state.scratch[0].copy_(gradient);
    if (const double decay = options.at("weight_decay"); decay != 0) g.add_(parameter, decay);
    square_into(state.scratch[1], g);
    return g;
  }
};

class NativeRMSprop : public Composed<RMSpropOptions> {
 public:
  explicit NativeRMSprop(const std::vector<Tensor>& parameters) : Composed("RMSprop", parameters) {}

 private:
  std::vector<std::string> buffer_names(const Options& options) const override {
    std::vector<std::string> names{"square_avg"};
    if (options.at("momentum") != 0) names.emplace_back("momentum_buffer");
    if (options.at("centered") != 0) names.emplace_back("grad_avg");
    return names;
  }

  void update(const Tensor& parameter, const Tensor& gradient, const State& state, const Options& options) override {
    const Tensor& g = decayed(parameter, gradient, state, options);
    const Tensor& work = state.scratch[1];
    const double alpha = options.at("alpha");
    Tensor variance = state.buffers.at("square_avg").mul_(alpha).add_(work, 1 - alpha);
    if (options.at("centered") != 0) {
      const Tensor& mean = state.buffers.at("grad_avg").mul_(alpha).add_(g, 1 - alpha);
      variance = square_into(work, mean).mul_(-1).add_(variance);
    }
    Tensor change = g.div_(root_into(work, variance).add_(options.at("eps")));
    if (const double momentum = options.at("momentum"); momentum != 0) {
      change = state.buffers.at("momentum_buffer").mul_(momentum).add_(change);
    }
    parameter.sub_(change, options.at("lr"));
  }
};

class NativeAdagrad : public Composed<AdagradOptions> {
 public:
  explicit NativeAdagrad(const std::vector<Tensor>& parameters) : Composed("Adagrad", parameters) {}

 private:
  std::vector<std::string> buffer_names(const Options& /*options*/) const override { return {"sum"}; }

  void update(const Tensor& parameter, const Tensor& gradient, const State& state, const Options& options) override {
    const Tensor& g = decayed(parameter, gradient, state, options);
    const Tensor& work = state.scratch[1];
    const Tensor& sum = state.buffers.at("sum");
    if (state.step == 1) sum.add_(options.at(first_sum_));
    const double rate = options.at("lr") / (1 + static_cast<double>(state.step - 1) * options.at("lr_decay"));
    parameter.sub_(g.div_(root_into(work, sum.add_(work)).add_(options.at("eps"))), rate);
  }

  std::string first_sum_ = "initial_accumulator_value";  // too long to become a string without allocating
};

template <class Options>
Fields adam_fields(Options& options) {
  return {{"lr", options.lr()},   {"beta1", std::get<0>(options.betas())},  {"beta2", std::get<1>(options.betas())},
          {"eps", options.eps()}, {"weight_decay", options.weight_decay()}, {"amsgrad", options.amsgrad()}};
}

}  // namespace

Fields SGDOptions::fields() {
  return {{"lr", lr_},
          {"momentum", momentum_},
          {"dampening", dampening_},
          {"weight_decay", weight_decay_},
          {"nesterov", nesterov_}};
}

Fields AdamOptions::fields() { return adam_fields(*this); }

Fields AdamWOptions::fields() { return adam_fields(*this); }

Fields RMSpropOptions::fields() {
  return {{"lr", lr_},
          {"alpha", alpha_},
          {"eps", eps_},
          {"weight_decay", weight_decay_},
          {"momentum", momentum_},
          {"centered", centered_}};
}

Fields AdagradOptions::fields() {
  return {{"lr", lr_},
          {"lr_decay", lr_decay_},
          {"weight_decay", weight_decay_},
          {"initial_accumulator_value", initial_accumulator_value_},
          {"eps", eps_}};
}

std::unique_ptr<OptimizerOptions> SGDOptions::clone() const { return std::make_unique<SGDOptions>(*this); }
std::unique_ptr<OptimizerOptions> AdamOptions::clone() const { return std::make_unique<AdamOptions>(*this); }
std::unique_ptr<OptimizerOptions> AdamWOptions::clone() const { return std::make_unique<AdamWOptions>(*this); }
std::unique_ptr<OptimizerOptions> RMSpropOptions::clone() const { return std::make_unique<RMSpropOptions>(*this); }
std::unique_ptr<OptimizerOptions> AdagradOptions::clone() const { return std::make_unique<AdagradOptions>(*this); }

// SGD has no usual learning rate, and NaN equals none.
SGD::SGD(const std::vector<OptimizerParamGroup>& param_groups, const SGDOptions& defaults)
    : NativeOptimizer(param_groups, defaults, SGDOptions(NAN), add_to<wick::optim::SGD>) {}

Adam::Adam(const std::vector<OptimizerParamGroup>& param_groups, const AdamOptions& defaults)
    : NativeOptimizer(param_groups, defaults, AdamOptions(), add_to<wick::optim::Adam>) {}

AdamW::AdamW(const std::vector<OptimizerParamGroup>& param_groups, const AdamWOptions& defaults)
    : NativeOptimizer(param_groups, defaults, AdamWOptions(), add_to<wick::optim::AdamW>) {}

RMSprop::RMSprop(const std::vector<OptimizerParamGroup>& param_groups, const RMSpropOptions& defaults)
    : NativeOptimizer(param_groups, defaults, RMSpropOptions(), add_to<NativeRMSprop>) {}

Adagrad::Adagrad(const std::vector<OptimizerParamGroup>& param_groups, const AdagradOptions& defaults)
    : NativeOptimizer(param_groups, defaults, AdagradOptions(), add_to<NativeAdagrad>) {}

}  // namespace torch::optim
