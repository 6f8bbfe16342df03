// The recurrent layers: a loop over one step, after a single product for the inputs of all steps.
#include "wick/nn/recurrent.h"

#include <cmath>

#include "runtime/fail.h"
#include "runtime/quote.h"
#include "wick/nn/init.h"

namespace wick::nn::detail {
namespace {

using enum Recurrence;

int64_t output_size_of(const RecurrentPlan& plan) {
  return plan.options.proj_size > 0 ? plan.options.proj_size : plan.hidden_size;
}

void check(const RecurrentPlan& plan, bool is_cell) {
  const char* where = plan.name();
  const auto& [layers, nonlinearity, bias, batch_first, dropout, bidirectional, proj_size] = plan.options;
  if (plan.hidden_size < 1 || layers < 1)
    fail(where, "hidden_size and num_layers must be at least 1, got ", plan.hidden_size, " and ", layers);
  if (proj_size < 0 || proj_size >= plan.hidden_size)
    fail(where, "proj_size must be from 0 and below hidden_size, got ", proj_size);
  if (plan.kind != kLstm && proj_size != 0) fail(where, "only an LSTM has a proj_size");
  if (plan.kind != kRnn && nonlinearity != "tanh") fail(where, "only an RNN has a nonlinearity");
  if (nonlinearity != "tanh" && nonlinearity != "relu")
    fail(where, "the nonlinearity must be tanh or relu, got ", quote(nonlinearity));
  if (is_cell && (layers != 1 || batch_first || dropout != 0 || bidirectional || proj_size != 0)) {
    fail(where, "a cell has no options but nonlinearity and bias");
  }
  check_probability(where, "dropout", dropout);
}

// The given state, checked, or else zeros. `leading` is its shape without the last dimension.
RecurrentState first_state(const RecurrentPlan& plan, const RecurrentState& given, const Shape& leading,
                           const Tensor& input) {
  if (plan.kind != kLstm && given.c.defined()) fail(plan.name(), "only an LSTM has a cell state");
  const auto one = [&](const Tensor& state, int64_t size) {
    Shape shape = leading;
    shape.push_back(size);
    if (!state.defined()) return zeros(shape, input.options());
    if (state.sizes() != shape)
      fail(plan.name(), "the input ", input.sizes(), " needs a state ", shape, ", got ", state.sizes());
    return state;
  };
  return {one(given.h, output_size_of(plan)), plan.kind == kLstm ? one(given.c, plan.hidden_size) : Tensor()};
}

// `from_input` is the input's part of the gates.
RecurrentState next_state(const RecurrentPlan& plan, const CellWeights& cell, const Tensor& from_input,
                          const RecurrentState& state) {
  const Tensor from_state = linear(state.h, cell.weight_hh, cell.bias_hh);
  if (plan.kind == kGru) {
    const std::vector<Tensor> x = from_input.chunk(3, -1);  // reset, update, new
    const std::vector<Tensor> h = from_state.chunk(3, -1);
    const Tensor fresh = tanh(x[2] + sigmoid(x[0] + h[0]) * h[2]);
    return {fresh + sigmoid(x[1] + h[1]) * (state.h - fresh)};
  }
  const Tensor total = from_input + from_state;
  if (plan.kind == kRnn) return {plan.options.nonlinearity == "relu" ? relu(total) : tanh(total)};
  const std::vector<Tensor> gates = total.chunk(4, -1);  // input, forget, cell, output
  const Tensor c = sigmoid(gates[1]) * state.c + sigmoid(gates[0]) * tanh(gates[2]);
  const Tensor h = sigmoid(gates[3]) * tanh(c);
  return {cell.weight_hr.defined() ? linear(h, cell.weight_hr) : h, c};
}

// One direction of one layer. It leaves the last state in `state`.
Tensor scan(const RecurrentPlan& plan, const CellWeights& cell, const Tensor& input, bool backwards,
            RecurrentState& state) {
  std::vector<Tensor> steps = linear(input, cell.weight_ih, cell.bias_ih).unbind();
  for (size_t i = 0; i < steps.size(); ++i) {
    Tensor& token = steps[backwards ? steps.size() - 1 - i : i];
    state = next_state(plan, cell, token, state);
    token = state.h;
  }
  return stack(steps);
}

}  // namespace

std::vector<CellWeights> RecurrentPlan::make(
    bool is_cell, const std::function<Tensor(const std::string&, const Tensor&)>& add) const {
  check(*this, is_cell);
  const int64_t rows = Shape{kind == kLstm ? 4 : kind == kGru ? 3 : 1, hidden_size}.numel();
  const int64_t directions = options.bidirectional ? 2 : 1;
  std::vector<CellWeights> cells;
  for (int64_t i = 0; i / directions < options.num_layers; ++i) {
    const std::string suffix = is_cell ? "" : concat("_l", i / directions, i % directions == 1 ? "_reverse" : "");
    const auto one = [&](const char* weight, bool wanted, const Shape& shape) {
      return wanted ? add(weight + suffix, empty(shape)) : Tensor();
    };
    cells.push_back({one("weight_ih", true, {rows, i < directions ? input_size : directions * output_size_of(*this)}),
                     one("weight_hh", true, {rows, output_size_of(*this)}), one("bias_ih", options.bias, rows),
                     one("bias_hh", options.bias, rows),
                     one("weight_hr", options.proj_size > 0, {options.proj_size, hidden_size})});
  }
  return cells;
}

void RecurrentPlan::draw(const std::vector<Tensor>& weights) const {
  const double bound = 1 / std::sqrt(static_cast<double>(hidden_size));
  for (const Tensor& weight : weights) init::uniform_(weight, -bound, bound);
}

std::pair<Tensor, RecurrentState> RecurrentPlan::run(const std::vector<CellWeights>& cells, const Tensor& input,
                                                     const RecurrentState& given, bool training) const {
  if (input.dim() != 3 || input.size(2) != input_size || input.size(options.batch_first ? 1 : 0) == 0) {
    fail(name(), "expected sequences of at least one token with ", input_size, " features, in 3 dimensions, got ",
         input.sizes());
  }
  Tensor x = options.batch_first ? input.transpose(0, 1) : input;
  const RecurrentState first = first_state(*this, given, {std::ssize(cells), x.size(1)}, input);
  std::vector<Tensor> hs;
  std::vector<Tensor> cs;
  while (hs.size() < cells.size()) {
    if (!hs.empty()) x = dropout(x, options.dropout, training);
    std::vector<Tensor> outputs;
    for (int direction = 0; direction < (options.bidirectional ? 2 : 1); ++direction) {
      const int64_t i = std::ssize(hs);
      RecurrentState state{first.h[i], first.c.defined() ? first.c[i] : Tensor()};
      outputs.push_back(scan(*this, cells[i], x, direction == 1, state));
      hs.push_back(state.h);
      cs.push_back(state.c);
    }
    x = outputs.size() == 1 ? outputs[0] : cat(outputs, -1);
  }
  return {options.batch_first ? x.transpose(0, 1) : x, {stack(hs), first.c.defined() ? stack(cs) : Tensor()}};
}

RecurrentState RecurrentPlan::step(const CellWeights& cell, const Tensor& input, const RecurrentState& given) const {
  const Tensor from_input = linear(input, cell.weight_ih, cell.bias_ih);
  return next_state(*this, cell, from_input, first_state(*this, given, input.sizes().slice(0, input.dim() - 1), input));
}

RecurrentModule::RecurrentModule(RecurrentPlan plan, bool is_cell) : plan_(std::move(plan)) {
  std::vector<Tensor> weights;
  cells_ = plan_.make(is_cell, [&](const std::string& name, const Tensor& x) {
    return weights.emplace_back(register_parameter(name, x));
  });
  plan_.draw(weights);
}

}  // namespace wick::nn::detail
