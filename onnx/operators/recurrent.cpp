// RNN, GRU and LSTM. The inputs' share of all steps' gates is one product, and each step adds the state's share to it
// in the epilogue of another.
#include <algorithm>

#include "onnx/operators/layer.h"
#include "onnx/operators/row.h"
#include "runtime/quote.h"

namespace wick::onnx {
namespace {

enum Input : uint8_t { kX, kW, kR, kBias, kLengths, kFirstH, kFirstC, kPeepholes };

struct ActivationKind {
  std::string_view name;
  Tensor (*function)(const Tensor& x, float alpha, float beta);
  int constants = 0;  // how many of alpha and beta it takes
  std::optional<float> alpha{};
  std::optional<float> beta{};
};

constexpr ActivationKind kActivations[] = {
    {"Sigmoid", [](const Tensor& x, float, float) { return sigmoid(x); }},
    {"Tanh", [](const Tensor& x, float, float) { return tanh(x); }},
    {"Relu", [](const Tensor& x, float, float) { return relu(x); }},
    {"Softsign", [](const Tensor& x, float, float) { return softsign(x); }},
    {"Softplus", [](const Tensor& x, float, float) { return softplus(x); }},
    {"LeakyRelu", [](const Tensor& x, float a, float) { return leaky_relu(x, a); }, 1, 0.01F},
    {"ThresholdedRelu", [](const Tensor& x, float a, float) { return threshold(x, a, 0); }, 1, 1.0F},
    {"Elu", [](const Tensor& x, float a, float) { return elu(x, a); }, 1, 1.0F},
    {"Affine", [](const Tensor& x, float a, float b) { return a * x + b; }, 2, 1.0F, 0.0F},
    {"ScaledTanh", [](const Tensor& x, float a, float b) { return a * tanh(b * x); }, 2},
    {"HardSigmoid", [](const Tensor& x, float a, float b) { return clamp(a * x + b, 0, 1); }, 2, 0.2F, 0.5F}};

struct Function {
  Tensor operator()(const Tensor& x) const { return kind->function(x, alpha, beta); }

  const ActivationKind* kind;
  float alpha = 0;
  float beta = 0;
};

// The lists of constants have entries only for the functions that take them.
std::vector<Function> read_activations(Setup& node, const std::vector<std::string>& usual, size_t directions) {
  std::vector<std::string> names = node.texts("activations");
  for (size_t d = 0; !node.has("activations") && d < directions; ++d)
    names.insert(names.end(), usual.begin(), usual.end());
  // The default of RNN lists two, whatever the direction.
  if (names.size() != usual.size() * directions && !(usual.size() == 1 && names.size() == 2)) {
    node.refuse("with ", names.size(), " activations");
  }
  std::vector<float> alphas = node.reals("activation_alpha");
  std::vector<float> betas = node.reals("activation_beta");
  std::vector<Function> functions;
  for (const std::string& name : names) {
    const ActivationKind* kind = std::ranges::find(kActivations, name, &ActivationKind::name);
    if (kind == std::end(kActivations)) node.refuse("with the activation ", quote(name));
    const auto take = [&](std::vector<float>& list, std::optional<float> value) {
      if (!list.empty()) {
        value = list.front();
        list.erase(list.begin());
      }
      if (!value) node.refuse("without the constants of ", name);
      return *value;
    };
    functions.push_back(
        {kind, kind->constants > 0 ? take(alphas, kind->alpha) : 0, kind->constants > 1 ? take(betas, kind->beta) : 0});
  }
  return functions;
}

struct State {
  Tensor h;
  Tensor c{};  // of an LSTM
};

// What a step needs of one direction.
struct Cell {
  Tensor weight;  // [gates * hidden, hidden]
  Tensor bias;
  Tensor peepholes;
  const Function* functions;
  std::optional<float> clip;
  bool variant;  // an LSTM's input_forget, or a GRU's linear_before_reset

  // Gates `first` to `first + count` of a tensor that has all along `dim`.
  Tensor part(const Tensor& all, int64_t first, int64_t count = 1, int64_t dim = -1) const {
    return all.defined() ? all.narrow(dim, first * weight.size(1), count * weight.size(1)) : all;
  }
  // The state's share of these gates, plus `rest`.
  Tensor project(const Tensor& h, int64_t first, int64_t count, const Tensor& rest = {}) const {
    return linear(h, part(weight, first, count, 0), part(bias, first, count), {.residual = rest});
  }
  Tensor activate(size_t function, const Tensor& x) const {
    return functions[function](clip ? clamp(x, -*clip, *clip) : x);
  }
};

State rnn_step(const Cell& cell, const Tensor& from_x, const State& state) {
  return {cell.activate(0, cell.project(state.h, 0, 1, from_x))};
}

// The gates are update, reset and new.
State gru_step(const Cell& cell, const Tensor& from_x, const State& state) {
  const Tensor gates = cell.activate(0, cell.project(state.h, 0, 2, cell.part(from_x, 0, 2)));
  const Tensor reset = cell.part(gates, 1);
  const Tensor fresh = cell.activate(1, cell.variant ? cell.part(from_x, 2) + reset * cell.project(state.h, 2, 1)
                                                     : cell.project(reset * state.h, 2, 1, cell.part(from_x, 2)));
  return {fresh + cell.part(gates, 0) * (state.h - fresh)};
}

// The gates are input, output, forget and cell. Without peepholes, one launch activates the first three.
State lstm_step(const Cell& cell, const Tensor& from_x, const State& state) {
  const Tensor sums = cell.project(state.h, 0, 4, from_x);
  const Tensor gates = cell.peepholes.defined() ? Tensor() : cell.activate(0, cell.part(sums, 0, 3));
  const auto gate = [&](int64_t i, const Tensor& c) {
    return gates.defined() ? cell.part(gates, i)
                           : cell.activate(0, cell.part(sums, i) + cell.part(cell.peepholes, i) * c);
  };
  const Tensor in = gate(0, state.c);
  const Tensor c = (cell.variant ? 1 - in : gate(2, state.c)) * state.c + in * cell.activate(1, cell.part(sums, 3));
  return {gate(1, c) * cell.functions[2](c), c};
}

Tensor stacked(const std::vector<Tensor>& parts, int64_t dim) {
  return parts.size() == 1 ? parts[0].unsqueeze(dim) : stack(parts, dim);
}

class Recurrence {
 public:
  using Step = State (*)(const Cell& cell, const Tensor& from_x, const State& state);

  Recurrence(Setup& node, Step step, int64_t gates, const std::vector<std::string>& activations, bool variant)
      : step_(step),
        gates_(gates),
        functions_per_direction_(std::ssize(activations)),
        direction_(static_cast<Direction>(node.choice("direction", {"forward", "reverse", "bidirectional"}))),
        functions_(read_activations(node, activations, directions())),
        batch_first_(node.flag("layout")),
        variant_(variant) {
    if (node.has("hidden_size")) hidden_ = node.integer("hidden_size");
    if (node.has("clip")) clip_ = node.real("clip");
    if (clip_ && !(*clip_ > 0)) node.refuse("with clip = ", *clip_);
  }

  void operator()(Call& c) const {
    if (c[kX].dim() != 3 || c[kR].dim() != 3)
      stop("X and R need 3 dimensions, got ", c[kX].sizes(), " and ", c[kR].sizes());
    const Tensor x = swapped(c[kX]);
    const int64_t batch = x.size(1);
    const int64_t hidden = hidden_.value_or(c[kR].size(2));
    check_shapes(c, batch, x.size(2), hidden);
    const Tensor lengths = uneven_lengths(c, x.size(0));

    std::vector<Tensor> outputs, last_h, last_c;
    for (int64_t d = 0; d < directions(); ++d) {
      const auto own = [&](Input i) { return c.has(i) ? c[i][d] : Tensor(); };
      const auto first = [&](Input i) { return c.has(i) ? swapped(c[i])[d] : zeros({batch, hidden}, x.options()); };
      Cell cell = {own(kR), {}, own(kPeepholes), &functions_[d * functions_per_direction_], clip_, variant_};
      cell.bias = cell.part(own(kBias), gates_, gates_);
      const Tensor from_x = linear(x, own(kW), cell.part(own(kBias), 0, gates_));
      State state = {first(kFirstH), gates_ == 4 ? first(kFirstC) : Tensor()};
      outputs.push_back(scan(cell, from_x, lengths, direction_ == kReverse || d == 1, state));
      last_h.push_back(state.h);
      last_c.push_back(state.c);
    }
    if (c.wants(0)) c.set(batch_first_ ? stacked(outputs, 2).transpose(0, 1) : stacked(outputs, 1));
    if (c.wants(1)) c.set(swapped(stacked(last_h, 0)), 1);
    if (c.wants(2)) c.set(swapped(stacked(last_c, 0)), 2);
  }

 private:
  enum Direction : uint8_t { kForward, kReverse, kBoth };

  int64_t directions() const { return direction_ == kBoth ? 2 : 1; }
  Tensor swapped(const Tensor& x) const { return batch_first_ ? x.transpose(0, 1) : x; }

  void check_shapes(const Call& c, int64_t batch, int64_t width, int64_t hidden) const {
    if (hidden < 1 || hidden > INT32_MAX) stop("the hidden size cannot be ", hidden);
    const Shape state = batch_first_ ? Shape{batch, directions(), hidden} : Shape{directions(), batch, hidden};
    expect_shape("W", c[kW], {directions(), gates_ * hidden, width});
    expect_shape("R", c[kR], {directions(), gates_ * hidden, hidden});
    expect_shape("B", c[kBias], {directions(), 2 * gates_ * hidden});
    expect_shape("sequence_lens", c[kLengths], batch);
    expect_shape("initial_h", c[kFirstH], state);
    expect_shape("initial_c", c[kFirstC], state);
    expect_shape("P", c[kPeepholes], {directions(), 3 * hidden});
  }

  // [batch, 1], or undefined if all sequences take all steps.
  static Tensor uneven_lengths(const Call& c, int64_t steps) {
    const Tensor lengths = c[kLengths];
    if (!lengths.defined() || all(lengths == steps).item<bool>()) return {};
    if (any(logical_or(lengths<0, lengths> steps)).item<bool>()) stop("sequence_lens must be from 0 to ", steps);
    return lengths.unsqueeze(1);
  }

  // Gives [steps, batch, hidden], and leaves the last state in `state`. Past its end, a sequence keeps its state and
  // gives zeros.
  Tensor scan(const Cell& cell, const Tensor& from_x, const Tensor& lengths, bool backwards, State& state) const {
    if (from_x.numel() == 0) return cell.part(from_x, 0);
    std::vector<Tensor> steps = from_x.unbind();
    for (int64_t i = 0; i < std::ssize(steps); ++i) {
      const int64_t t = backwards ? std::ssize(steps) - 1 - i : i;
      const State next = step_(cell, steps[t], state);
      const Tensor goes_on = lengths.defined() ? lengths > t : Tensor();
      const auto choose = [&](const Tensor& fresh, const Operand& old) {
        return goes_on.defined() && fresh.defined() ? where(goes_on, fresh, old) : fresh;
      };
      steps[t] = choose(next.h, 0);
      state = {choose(next.h, state.h), choose(next.c, state.c)};
    }
    // As in ONNX Runtime, an empty sequence ends in zeros rather than in its first state.
    for (Tensor* last : {&state.h, &state.c}) {
      if (lengths.defined() && last->defined()) *last = where(lengths > 0, *last, 0);
    }
    return stacked(steps, 0);
  }

  Step step_;
  int64_t gates_;
  int64_t functions_per_direction_;
  Direction direction_;
  std::vector<Function> functions_;
  bool batch_first_;
  bool variant_;
  std::optional<int64_t> hidden_;
  std::optional<float> clip_;
};

Run prepare_rnn(Setup& node) { return Recurrence(node, rnn_step, 1, {"Tanh"}, false); }

Run prepare_gru(Setup& node) {
  return Recurrence(node, gru_step, 3, {"Sigmoid", "Tanh"}, node.integer("linear_before_reset", 0) != 0);
}

Run prepare_lstm(Setup& node) {
  return Recurrence(node, lstm_step, 4, {"Sigmoid", "Tanh", "Tanh"}, node.flag("input_forget"));
}

}  // namespace

WICK_ONNX_OPERATOR(GRU, 7, {3, 6, 2}, prepare_gru);
WICK_ONNX_OPERATOR(LSTM, 7, {3, 8, 3}, prepare_lstm);
WICK_ONNX_OPERATOR(RNN, 7, {3, 6, 2}, prepare_rnn);

}  // namespace wick::onnx
