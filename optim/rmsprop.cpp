// RMSprop, and Adagrad, from which it descends. They have no kernel, and are composed of ops that work in place.
#include "runtime/ops/map.h"
#include "wick/optim/optimizer.h"

namespace wick::optim {
namespace {

// Any option that is not negative suits them.
void check_nothing(const char* /*name*/, const std::map<std::string, double>& /*options*/) {}

const Tensor& square_into(const Tensor& out, const Tensor& x) {
  map_into(Op("square", out), kernels::map::mul, out, out.dtype(), {x, x});
  return out;
}

const Tensor& root_into(const Tensor& out, const Tensor& x) {
  map_into(Op("sqrt", out), kernels::map::sqrt, out, out.dtype(), {x});
  return out;
}

// The gradient with the weight decay, in the first scratch tensor. Its square is in the second.
const Tensor& decayed(const Tensor& parameter, const Tensor& gradient, const std::vector<Tensor>& scratch,
                      double decay) {
  const Tensor& g = scratch[0].copy_(gradient);
  if (decay != 0) g.add_(parameter, decay);
  square_into(scratch[1], g);
  return g;
}

}  // namespace

RMSprop::RMSprop(const std::vector<Tensor>& parameters, const RMSpropOptions& options)
    : Optimizer("RMSprop", check_nothing) {
  add_param_group(parameters, options);
}

void RMSprop::add_param_group(const std::vector<Tensor>& parameters, const RMSpropOptions& options) {
  const auto& [lr, alpha, eps, decay, momentum, centered] = options;
  const Options named = {{"lr", lr},
                         {"alpha", alpha},
                         {"eps", eps},
                         {"weight_decay", decay},
                         {"momentum", momentum},
                         {"centered", centered}};
  add_group(parameters, named);
}

std::vector<std::string> RMSprop::buffer_names(const Options& options) const {
  std::vector<std::string> names{"square_avg"};
  if (options.at("momentum") != 0) names.emplace_back("momentum_buffer");
  if (options.at("centered") != 0) names.emplace_back("grad_avg");
  return names;
}

void RMSprop::update(const Tensor& parameter, const Tensor& gradient, const State& state, const Options& options) {
  const Tensor& g = decayed(parameter, gradient, state.scratch, options.at("weight_decay"));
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

Adagrad::Adagrad(const std::vector<Tensor>& parameters, const AdagradOptions& options)
    : Optimizer("Adagrad", check_nothing) {
  add_param_group(parameters, options);
}

void Adagrad::add_param_group(const std::vector<Tensor>& parameters, const AdagradOptions& options) {
  const auto& [lr, lr_decay, decay, first, eps] = options;
  add_group(parameters,
            {{"lr", lr}, {"lr_decay", lr_decay}, {"weight_decay", decay}, {first_sum_, first}, {"eps", eps}});
}

std::vector<std::string> Adagrad::buffer_names(const Options& /*options*/) const { return {"sum"}; }

void Adagrad::update(const Tensor& parameter, const Tensor& gradient, const State& state, const Options& options) {
  const Tensor& g = decayed(parameter, gradient, state.scratch, options.at("weight_decay"));
  const Tensor& work = state.scratch[1];
  const Tensor& sum = state.buffers.at("sum");
  if (state.step == 1) sum.add_(options.at(first_sum_));
  const double rate = options.at("lr") / (1 + static_cast<double>(state.step - 1) * options.at("lr_decay"));
  parameter.sub_(g.div_(root_into(work, sum.add_(work)).add_(options.at("eps"))), rate);
}

}  // namespace wick::optim
