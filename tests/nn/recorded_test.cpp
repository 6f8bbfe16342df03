// The recurrent layers and the rarer options of attention, against what tests/fixtures/make_layers.py recorded.
#include "tests/support/check.h"
#include "wick/wick.h"

namespace wick::test {
namespace {

using Tensors = std::vector<Tensor>;

NamedTensors recorded(const std::string& prefix) {
  NamedTensors part;
  for (const auto& [name, tensor] : safetensors::load("tests/fixtures/layers.safetensors").tensors) {
    if (name.starts_with(prefix)) part[name.substr(prefix.size())] = tensor;
  }
  return part;
}

// `run` gets three inputs, of which the last may be undefined. So may its last result.
void check_recorded(const std::string& name, nn::Module& module, const std::function<Tensors(const Tensors&)>& run) {
  INFO(name);
  module.load_state_dict(recorded(name + ".state."));
  NamedTensors inputs = recorded(name + ".input.");
  Tensors results = run({inputs.at("0").requires_grad_(), inputs["1"], inputs["2"]});
  if (!results.back().defined()) results.pop_back();
  const NamedTensors expected = recorded(name + ".result.");
  REQUIRE(results.size() == expected.size());
  Tensor loss = zeros({});
  for (size_t i = 0; i < results.size(); ++i) {
    check_close(results[i], expected.at(std::to_string(i)));
    loss = loss + sum(square(results[i]));
  }
  loss.backward();
  check_close(inputs.at("0").grad(), recorded(name + ".").at("gradient"));
}

template <nn::Recurrence Kind>
void check_recorded(const std::string& name, nn::Recurrent<Kind> layer) {
  check_recorded(name, layer, [&](const Tensors& x) {
    const auto [y, state] = layer.forward(x[0], {x[1], x[2]});
    return Tensors{y, state.h, state.c};
  });
}

template <nn::Recurrence Kind>
void check_recorded(const std::string& name, nn::RecurrentCell<Kind> cell) {
  check_recorded(name, cell, [&](const Tensors& x) {
    const auto [h, c] = cell.forward(x[0], {x[1], x[2]});
    return Tensors{h, c};
  });
}

TEST_CASE("the recurrent layers and their cells give PyTorch's results and gradients") {
  check_recorded("RNN", nn::RNN(3, 4, {.num_layers = 2, .nonlinearity = "relu", .bias = false}));
  check_recorded("GRU", nn::GRU(3, 4, {.batch_first = true, .bidirectional = true}));
  check_recorded("LSTM", nn::LSTM(3, 4, {.num_layers = 2, .bidirectional = true, .proj_size = 2}));
  check_recorded("RNNCell", nn::RNNCell(3, 4));
  check_recorded("GRUCell", nn::GRUCell(3, 4));
  check_recorded("LSTMCell", nn::LSTMCell(3, 4));
}

TEST_CASE("a recurrent layer names an option or a state that does not suit it") {
  check_throws([] { nn::LSTM(3, 4, {.nonlinearity = "relu"}); }, "only an RNN has a nonlinearity");
  check_throws([] { nn::RNN(3, 4, {.nonlinearity = "gelu"}); }, "must be tanh or relu");
  check_throws([] { nn::GRUCell(3, 4, {.num_layers = 2}); }, "a cell has no options but");
  check_throws([] { nn::GRU(3, 4).forward(ones({5, 2, 3}), {ones({2, 4})}); }, "needs a state [1, 2, 4]");
  check_throws([] { nn::GRUCell(3, 4).forward(ones({2, 3}), {.c = ones({2, 4})}); }, "only an LSTM has a cell state");
}

TEST_CASE("attention over inputs of other widths and with extra keys gives PyTorch's result and weights") {
  nn::MultiheadAttention layer(4, 2, {.kdim = 3, .vdim = 5, .add_bias_kv = true, .add_zero_attn = true});
  check_recorded("attention", layer, [&](const Tensors& x) {
    const auto [y, weights] = layer.forward_with_weights(x[0], x[1], x[2]);
    check_close(layer.forward(x[0], x[1], x[2]), y);
    check_throws([&] { layer.forward(x[0], x[1], x[2], {.is_causal = true}); },
                 "neither packed sequences nor is_causal");
    return Tensors{y, weights};
  });
}

}  // namespace
}  // namespace wick::test
