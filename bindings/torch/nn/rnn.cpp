// The recurrent layers: their states as tuples, and how they print.
#include "torch/nn/modules/rnn.h"

#include "bindings/torch/nn/layer.h"

namespace torch::nn {
namespace {

using detail::Recurrence;
using State = wick::nn::RecurrentState;

auto registering(Module& module) {
  return [&module](const std::string& name, const Tensor& weight) { return module.register_parameter(name, weight); };
}

State unpacked(const Tensor& state) { return {state}; }

State unpacked(const std::optional<detail::StatePair>& state) {
  return state ? State{std::get<0>(*state), std::get<1>(*state)} : State();
}

template <Recurrence Kind>
detail::StateOf<Kind> packed(const State& state) {
  if constexpr (Kind == Recurrence::kLstm) {
    return {state.h, state.c};
  } else {
    return state.h;
  }
}

}  // namespace

template <Recurrence Kind, class Derived>
void RNNImplBase<Kind, Derived>::reset() {
  cells_ = options.plan(Kind).make(false, registering(*this));
  reset_parameters();
}

template <Recurrence Kind, class Derived>
std::tuple<Tensor, detail::StateOf<Kind>> RNNImplBase<Kind, Derived>::forward(const Tensor& input,
                                                                              const detail::GivenState<Kind>& state) {
  const auto [output, last] = options.plan(Kind).run(cells_, input, unpacked(state), this->is_training());
  return {output, packed<Kind>(last)};
}

template <Recurrence Kind, class Derived>
void RNNImplBase<Kind, Derived>::pretty_print(std::ostream& stream) const {
  print(stream, "torch::nn::", options.plan(Kind).name(), "(input_size=", options.input_size(),
        ", hidden_size=", options.hidden_size(), ", num_layers=", options.num_layers(), ", bias=", options.bias(),
        ", batch_first=", options.batch_first(), ", dropout=", options.dropout(),
        ", bidirectional=", options.bidirectional());
  if (options.proj_size() > 0) print(stream, ", proj_size=", options.proj_size());
  print(stream, ")");
}

template <Recurrence Kind, class Derived>
void RNNCellImplBase<Kind, Derived>::reset() {
  static_cast<CellWeights&>(*this) = options.plan(Kind).make(true, registering(*this))[0];
  reset_parameters();
}

template <Recurrence Kind, class Derived>
detail::StateOf<Kind> RNNCellImplBase<Kind, Derived>::forward(const Tensor& input,
                                                              const detail::GivenState<Kind>& state) {
  return packed<Kind>(options.plan(Kind).step(*this, input, unpacked(state)));
}

template <Recurrence Kind, class Derived>
void RNNCellImplBase<Kind, Derived>::pretty_print(std::ostream& stream) const {
  print(stream, "torch::nn::", options.plan(Kind).name(), "Cell(", options.input_size(), ", ", options.hidden_size(),
        options.bias() ? "" : ", bias=false", options.nonlinearity().index() == 0 ? "" : ", nonlinearity=kReLU", ")");
}

template class RNNImplBase<Recurrence::kRnn, RNNImpl>;
template class RNNImplBase<Recurrence::kLstm, LSTMImpl>;
template class RNNImplBase<Recurrence::kGru, GRUImpl>;
template class RNNCellImplBase<Recurrence::kRnn, RNNCellImpl>;
template class RNNCellImplBase<Recurrence::kLstm, LSTMCellImpl>;
template class RNNCellImplBase<Recurrence::kGru, GRUCellImpl>;

}  // namespace torch::nn
