// Recurrent layers and their single steps, on those of wick/nn/recurrent.h.
//
// Sequences are [tokens, batch, features], or batch first if the options say so. The states of a layer are
// [layers * directions, batch, size], those of a cell are [batch, size], and they start as zeros unless they are given.
#pragma once

#include "torch/detail/layer.h"
#include "wick/nn/recurrent.h"

namespace torch::detail {

using wick::nn::Recurrence;
using wick::nn::detail::CellWeights;
using Nonlinearity = std::variant<enumtype::kTanh, enumtype::kReLU>;
using StatePair = std::tuple<Tensor, Tensor>;

// The three kinds and their cells share their options, and each refuses those that it does not have.
struct RecurrentOptions {
  using nonlinearity_t = Nonlinearity;

  RecurrentOptions(int64_t input_size, int64_t hidden_size) : input_size_(input_size), hidden_size_(hidden_size) {}
  wick::nn::detail::RecurrentPlan plan(Recurrence kind) const {
    return {kind,
            input_size_,
            hidden_size_,
            {num_layers_, text_of(nonlinearity_), bias_, batch_first_, dropout_, bidirectional_, proj_size_}};
  }
  TORCH_ARG(int64_t, input_size);
  TORCH_ARG(int64_t, hidden_size);
  TORCH_ARG(int64_t, num_layers) = 1;
  TORCH_ARG(nonlinearity_t, nonlinearity) = kTanh;  // of an RNN
  TORCH_ARG(bool, bias) = true;
  TORCH_ARG(bool, batch_first) = false;
  TORCH_ARG(double, dropout) = 0;  // between the layers
  TORCH_ARG(bool, bidirectional) = false;
  TORCH_ARG(int64_t, proj_size) = 0;  // of an LSTM
};

// An LSTM's state is a pair of hidden and cell state, and that of the others one tensor.
template <Recurrence Kind>
using StateOf = std::conditional_t<Kind == Recurrence::kLstm, StatePair, Tensor>;
template <Recurrence Kind>
using GivenState = std::conditional_t<Kind == Recurrence::kLstm, std::optional<StatePair>, Tensor>;

}  // namespace torch::detail

namespace torch::nn {

using RNNOptions = detail::RecurrentOptions;
using LSTMOptions = detail::RecurrentOptions;
using GRUOptions = detail::RecurrentOptions;
using RNNCellOptions = detail::RecurrentOptions;
using LSTMCellOptions = detail::RecurrentOptions;
using GRUCellOptions = detail::RecurrentOptions;

/// What RNN, LSTM and GRU share.
template <detail::Recurrence Kind, class Derived>
class RNNImplBase : public Cloneable<Derived> {
 public:
  RNNImplBase(int64_t input_size, int64_t hidden_size) : RNNImplBase(RNNOptions(input_size, hidden_size)) {}
  explicit RNNImplBase(const RNNOptions& given) : options(given) { RNNImplBase::reset(); }

  void reset() override;
  void reset_parameters() { options.plan(Kind).draw(this->parameters()); }
  void pretty_print(std::ostream& stream) const override;
  /// The last layer's hidden state at each token, and the final states of all layers.
  std::tuple<Tensor, detail::StateOf<Kind>> forward(const Tensor& input, const detail::GivenState<Kind>& state = {});
  std::vector<Tensor> all_weights() const { return this->parameters(); }
  /// In LibTorch it packs the weights for cuDNN. Here they are used where they lie.
  void flatten_parameters() {}

  RNNOptions options;

 protected:
  FORWARD_HAS_DEFAULT_ARGS({1, AnyValue(detail::GivenState<Kind>())})

 private:
  std::vector<detail::CellWeights> cells_;
};

/// What their cells share.
template <detail::Recurrence Kind, class Derived>
class RNNCellImplBase : public Cloneable<Derived>, public detail::CellWeights {
 public:
  RNNCellImplBase(int64_t input_size, int64_t hidden_size) : RNNCellImplBase(RNNOptions(input_size, hidden_size)) {}
  explicit RNNCellImplBase(const RNNOptions& given) : options(given) { RNNCellImplBase::reset(); }

  void reset() override;
  void reset_parameters() { options.plan(Kind).draw(this->parameters()); }
  void pretty_print(std::ostream& stream) const override;
  /// The next state.
  detail::StateOf<Kind> forward(const Tensor& input, const detail::GivenState<Kind>& state = {});

  RNNOptions options;

 protected:
  FORWARD_HAS_DEFAULT_ARGS({1, AnyValue(detail::GivenState<Kind>())})
};

/// The layers, which run over whole sequences, and the cells, which take one step.
WICK_TORCH_VARIANT(RNN, RNNImplBase, detail::Recurrence::kRnn);
WICK_TORCH_VARIANT(LSTM, RNNImplBase, detail::Recurrence::kLstm);
WICK_TORCH_VARIANT(GRU, RNNImplBase, detail::Recurrence::kGru);
WICK_TORCH_VARIANT(RNNCell, RNNCellImplBase, detail::Recurrence::kRnn);
WICK_TORCH_VARIANT(LSTMCell, RNNCellImplBase, detail::Recurrence::kLstm);
WICK_TORCH_VARIANT(GRUCell, RNNCellImplBase, detail::Recurrence::kGru);

}  // namespace torch::nn
