// RNN, LSTM and GRU and their single steps, with PyTorch's parameter names. They are composed of ordinary ops.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "wick/nn/module.h"

namespace wick::nn {

/// The options of RNN, LSTM and GRU. Their cells take `nonlinearity` and `bias` alone.
struct RecurrentOptions {
  int64_t num_layers = 1;             ///< Each layer reads the output of the one before.
  std::string nonlinearity = "tanh";  ///< Or "relu". Only an RNN has the choice.
  bool bias = true;                   ///< Whether the gates have biases.
  bool batch_first = false;    ///< Whether sequences are [batch, tokens, features], not [tokens, batch, features].
  double dropout = 0;          ///< Between the layers.
  bool bidirectional = false;  ///< Whether each layer also reads backwards, which doubles its output.
  int64_t proj_size = 0;       ///< Of an LSTM, and if not 0: the size that the hidden state is projected to.
};

/// [layers * directions, batch, size] for a layer, and [batch, size] for a cell. What is undefined starts as zeros.
struct RecurrentState {
  Tensor h{};  ///< The hidden state.
  Tensor c{};  ///< The cell state, which only an LSTM has.
};

/// The three kinds of step.
enum class Recurrence : uint8_t { kRnn, kLstm, kGru };

namespace detail {
/// The weights of one direction of one layer.
struct CellWeights {
  Tensor weight_ih, weight_hh, bias_ih, bias_hh, weight_hr;
};

/// A recurrent network, apart from where its weights are kept.
struct RecurrentPlan {
  Recurrence kind;
  int64_t input_size, hidden_size;
  RecurrentOptions options;

  const char* name() const { return kind == Recurrence::kRnn ? "RNN" : kind == Recurrence::kLstm ? "LSTM" : "GRU"; }
  /// Checks the plan, and gives `add` each weight, whose values are not set. Those of a cell have no layer's number.
  std::vector<CellWeights> make(bool is_cell,
                                const std::function<Tensor(const std::string&, const Tensor&)>& add) const;
  void draw(const std::vector<Tensor>& weights) const;
  std::pair<Tensor, RecurrentState> run(const std::vector<CellWeights>& cells, const Tensor& input,
                                        const RecurrentState& given, bool training) const;
  RecurrentState step(const CellWeights& cell, const Tensor& input, const RecurrentState& given) const;
};

/// What the layers and the cells hold.
class RecurrentModule : public Module {
 protected:
  RecurrentModule(RecurrentPlan plan, bool is_cell);

  RecurrentPlan plan_;
  std::vector<CellWeights> cells_;
};
}  // namespace detail

/// Layers that run over whole sequences.
template <Recurrence Kind>
class Recurrent : public detail::RecurrentModule {
 public:
  /// The weights start uniform within 1 / sqrt(hidden_size) of zero.
  Recurrent(int64_t input_size, int64_t hidden_size, const RecurrentOptions& options = {})
      : RecurrentModule({Kind, input_size, hidden_size, options}, false) {}
  /// The last layer's hidden state at each token, and the final state of all layers.
  std::pair<Tensor, RecurrentState> forward(const Tensor& input, const RecurrentState& state = {}) {
    return plan_.run(cells_, input, state, is_training());
  }
};

/// One step of one such layer.
template <Recurrence Kind>
class RecurrentCell : public detail::RecurrentModule {
 public:
  /// The weights start as a layer's do.
  RecurrentCell(int64_t input_size, int64_t hidden_size, const RecurrentOptions& options = {})
      : RecurrentModule({Kind, input_size, hidden_size, options}, true) {}
  /// The state after an input [batch, input_size].
  RecurrentState forward(const Tensor& input, const RecurrentState& state = {}) {
    return plan_.step(cells_[0], input, state);
  }
};

/// PyTorch's names for them.
/// @{
using RNN = Recurrent<Recurrence::kRnn>;
using LSTM = Recurrent<Recurrence::kLstm>;
using GRU = Recurrent<Recurrence::kGru>;
using RNNCell = RecurrentCell<Recurrence::kRnn>;
using LSTMCell = RecurrentCell<Recurrence::kLstm>;
using GRUCell = RecurrentCell<Recurrence::kGru>;
/// @}

}  // namespace wick::nn
