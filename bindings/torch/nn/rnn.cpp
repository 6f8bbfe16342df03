// The recurrent layers: a loop over one step, after a single product for the inputs of all steps.
#include "torch/nn/modules/rnn.h"

#include <cmath>

#include "bindings/torch/nn/layer.h"
#include "wick/nn/init.h"

namespace torch::nn {
namespace {

using detail::CellWeights;
using detail::Recurrence;
using detail::RecurrentOptions;

// `c` is undefined except in an LSTM.
struct State {
  Tensor h;
  Tensor c;
};

const char* name_of(Recurrence kind) {
  return kind == Recurrence::kRnn ? "RNN" : kind == Recurrence::kLstm ? "LSTM" : "GRU";
}

int64_t directions_of(const RecurrentOptions& options) { return options.bidirectional() ? 2 : 1; }

int64_t output_size_of(const RecurrentOptions& options) {
  return options.proj_size() > 0 ? options.proj_size() : options.hidden_size();
}

RecurrentOptions as_layer(const detail::CellOptions& options) {
  return RecurrentOptions(options.input_size(), options.hidden_size())
      .bias(options.bias())
      .nonlinearity(options.nonlinearity());
}

void check_options(Recurrence kind, const RecurrentOptions& options) {
  const char* where = name_of(kind);
  if (options.hidden_size() < 1 || options.num_layers() < 1) {
    fail(where, "hidden_size and num_layers must be at least 1, got ", options.hidden_size(), " and ",
         options.num_layers());
  }
  if (options.proj_size() < 0 || options.proj_size() >= options.hidden_size()) {
    fail(where, "proj_size must be from 0 and below hidden_size, got ", options.proj_size());
  }
  if (kind != Recurrence::kLstm && options.proj_size() != 0) fail(where, "only an LSTM has a proj_size");
  if (kind != Recurrence::kRnn && options.nonlinearity().index() != 0) fail(where, "only an RNN has a nonlinearity");
  wick::check_probability(where, "dropout", options.dropout());
}

CellWeights add_cell(Module& module, Recurrence kind, const RecurrentOptions& options, int64_t inputs,
                     const std::string& suffix) {
  const int64_t gates = kind == Recurrence::kLstm ? 4 : kind == Recurrence::kGru ? 3 : 1;
  const int64_t rows = wick::Shape{gates, options.hidden_size()}.numel();
  const auto add = [&](const char* name, bool wanted, const wick::Shape& shape) {
    return wanted ? module.register_parameter(name + suffix, wick::empty(shape)) : Tensor();
  };
  return {add("weight_ih", true, {rows, inputs}), add("weight_hh", true, {rows, output_size_of(options)}),
          add("bias_ih", options.bias(), rows), add("bias_hh", options.bias(), rows),
          add("weight_hr", options.proj_size() > 0, {options.proj_size(), options.hidden_size()})};
}

void draw_weights(const Module& module, int64_t hidden_size) {
  const double bound = 1 / std::sqrt(static_cast<double>(hidden_size));
  for (const Tensor& weight : module.parameters()) wick::nn::init::uniform_(weight, -bound, bound);
}

// The given state, checked, or else zeros. `leading` is its shape without the last dimension.
State first_state(Recurrence kind, const RecurrentOptions& options, const State& given, const wick::Shape& leading,
                  const Tensor& input) {
  const auto one = [&](const Tensor& state, int64_t size) {
    wick::Shape shape = leading;
    shape.push_back(size);
    if (!state.defined()) return wick::zeros(shape, input.options());
    if (state.sizes() != shape) {
      fail(name_of(kind), "the input ", input.sizes(), " needs a state ", shape, ", got ", state.sizes());
    }
    return state;
  };
  return {one(given.h, output_size_of(options)),
          kind == Recurrence::kLstm ? one(given.c, options.hidden_size()) : Tensor()};
}

// `from_input` is the input's part of the gates.
State step(Recurrence kind, const RecurrentOptions& options, const CellWeights& cell, const Tensor& from_input,
           const State& state) {
  const Tensor from_state = wick::linear(state.h, cell.weight_hh, cell.bias_hh);
  if (kind == Recurrence::kGru) {
    const std::vector<Tensor> x = from_input.chunk(3, -1);  // reset, update, new
    const std::vector<Tensor> h = from_state.chunk(3, -1);
    const Tensor fresh = wick::tanh(x[2] + wick::sigmoid(x[0] + h[0]) * h[2]);
    return {fresh + wick::sigmoid(x[1] + h[1]) * (state.h - fresh)};
  }
  const Tensor sum = from_input + from_state;
  if (kind == Recurrence::kRnn) {
    return {std::holds_alternative<enumtype::kReLU>(options.nonlinearity()) ? wick::relu(sum) : wick::tanh(sum)};
  }
  const std::vector<Tensor> gates = sum.chunk(4, -1);  // input, forget, cell, output
  const Tensor c = wick::sigmoid(gates[1]) * state.c + wick::sigmoid(gates[0]) * wick::tanh(gates[2]);
  const Tensor h = wick::sigmoid(gates[3]) * wick::tanh(c);
  return {cell.weight_hr.defined() ? wick::linear(h, cell.weight_hr) : h, c};
}

// One direction of one layer. It leaves the last state in `state`.
Tensor scan(Recurrence kind, const RecurrentOptions& options, const CellWeights& cell, const Tensor& input,
            bool backwards, State& state) {
  std::vector<Tensor> steps = wick::linear(input, cell.weight_ih, cell.bias_ih).unbind();
  for (size_t i = 0; i < steps.size(); ++i) {
    Tensor& token = steps[backwards ? steps.size() - 1 - i : i];
    state = step(kind, options, cell, token, state);
    token = state.h;
  }
  return wick::stack(steps);
}

std::pair<Tensor, State> run_layers(Recurrence kind, const RecurrentOptions& options,
                                    const std::vector<CellWeights>& cells, const Tensor& input, const State& given,
                                    bool training) {
  if (input.dim() != 3 || input.size(2) != options.input_size() || input.size(options.batch_first() ? 1 : 0) == 0) {
    fail(name_of(kind), "expected sequences of at least one token with ", options.input_size(),
         " features, in 3 dimensions, got ", input.sizes());
  }
  Tensor x = options.batch_first() ? input.transpose(0, 1) : input;
  const State first = first_state(kind, options, given, {std::ssize(cells), x.size(1)}, input);
  std::vector<Tensor> hs;
  std::vector<Tensor> cs;
  while (hs.size() < cells.size()) {
    if (!hs.empty()) x = wick::dropout(x, options.dropout(), training);
    std::vector<Tensor> outputs;
    for (int64_t direction = 0; direction < directions_of(options); ++direction) {
      const int64_t i = std::ssize(hs);
      State state{first.h[i], first.c.defined() ? first.c[i] : Tensor()};
      outputs.push_back(scan(kind, options, cells[i], x, direction == 1, state));
      hs.push_back(state.h);
      cs.push_back(state.c);
    }
    x = outputs.size() == 1 ? outputs[0] : wick::cat(outputs, -1);
  }
  return {options.batch_first() ? x.transpose(0, 1) : x,
          {wick::stack(hs), first.c.defined() ? wick::stack(cs) : Tensor()}};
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
RNNImplBase<Kind, Derived>::RNNImplBase(int64_t input_size, int64_t hidden_size)
    : RNNImplBase(RecurrentOptions(input_size, hidden_size)) {}

template <Recurrence Kind, class Derived>
RNNImplBase<Kind, Derived>::RNNImplBase(const RecurrentOptions& given) : options(given) {
  RNNImplBase::reset();
}

template <Recurrence Kind, class Derived>
void RNNImplBase<Kind, Derived>::reset() {
  check_options(Kind, options);
  cells_.clear();
  for (int64_t layer = 0; layer < options.num_layers(); ++layer) {
    const int64_t inputs = layer == 0 ? options.input_size() : directions_of(options) * output_size_of(options);
    cells_.push_back(add_cell(*this, Kind, options, inputs, wick::concat("_l", layer)));
    if (options.bidirectional()) {
      cells_.push_back(add_cell(*this, Kind, options, inputs, wick::concat("_l", layer, "_reverse")));
    }
  }
  reset_parameters();
}

template <Recurrence Kind, class Derived>
void RNNImplBase<Kind, Derived>::reset_parameters() {
  draw_weights(*this, options.hidden_size());
}

template <Recurrence Kind, class Derived>
std::tuple<Tensor, detail::StateOf<Kind>> RNNImplBase<Kind, Derived>::forward(const Tensor& input,
                                                                              const detail::GivenState<Kind>& state) {
  const auto [output, last] = run_layers(Kind, options, cells_, input, unpacked(state), this->is_training());
  return {output, packed<Kind>(last)};
}

template <Recurrence Kind, class Derived>
void RNNImplBase<Kind, Derived>::pretty_print(std::ostream& stream) const {
  print(stream, "torch::nn::", name_of(Kind), "(input_size=", options.input_size(),
        ", hidden_size=", options.hidden_size(), ", num_layers=", options.num_layers(), ", bias=", options.bias(),
        ", batch_first=", options.batch_first(), ", dropout=", options.dropout(),
        ", bidirectional=", options.bidirectional());
  if (options.proj_size() > 0) print(stream, ", proj_size=", options.proj_size());
  print(stream, ")");
}

template <Recurrence Kind, class Derived>
RNNCellImplBase<Kind, Derived>::RNNCellImplBase(int64_t input_size, int64_t hidden_size)
    : RNNCellImplBase(detail::CellOptions(input_size, hidden_size)) {}

template <Recurrence Kind, class Derived>
RNNCellImplBase<Kind, Derived>::RNNCellImplBase(const detail::CellOptions& given) : options(given) {
  RNNCellImplBase::reset();
}

template <Recurrence Kind, class Derived>
void RNNCellImplBase<Kind, Derived>::reset() {
  check_options(Kind, as_layer(options));
  static_cast<CellWeights&>(*this) = add_cell(*this, Kind, as_layer(options), options.input_size(), "");
  reset_parameters();
}

template <Recurrence Kind, class Derived>
void RNNCellImplBase<Kind, Derived>::reset_parameters() {
  draw_weights(*this, options.hidden_size());
}

template <Recurrence Kind, class Derived>
detail::StateOf<Kind> RNNCellImplBase<Kind, Derived>::forward(const Tensor& input,
                                                              const detail::GivenState<Kind>& state) {
  const Tensor from_input = wick::linear(input, weight_ih, bias_ih);
  const RecurrentOptions layer = as_layer(options);
  const State first = first_state(Kind, layer, unpacked(state), input.sizes().slice(0, input.dim() - 1), input);
  return packed<Kind>(step(Kind, layer, *this, from_input, first));
}

template <Recurrence Kind, class Derived>
void RNNCellImplBase<Kind, Derived>::pretty_print(std::ostream& stream) const {
  print(stream, "torch::nn::", name_of(Kind), "Cell(", options.input_size(), ", ", options.hidden_size(),
        options.bias() ? "" : ", bias=false", options.nonlinearity().index() == 0 ? "" : ", nonlinearity=kReLU", ")");
}

template class RNNImplBase<Recurrence::kRnn, RNNImpl>;
template class RNNImplBase<Recurrence::kLstm, LSTMImpl>;
template class RNNImplBase<Recurrence::kGru, GRUImpl>;
template class RNNCellImplBase<Recurrence::kRnn, RNNCellImpl>;
template class RNNCellImplBase<Recurrence::kLstm, LSTMCellImpl>;
template class RNNCellImplBase<Recurrence::kGru, GRUCellImpl>;

}  // namespace torch::nn
