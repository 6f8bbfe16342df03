// Prints each layer, its results and its gradients. It builds on both libraries, which must print the same.
#include "tests/torch/programs/show.h"

// As many programs do. No name may become ambiguous by it.
using namespace torch::nn;
namespace F = torch::nn::functional;
using show::line;
using show::wave;
using torch::Tensor;

namespace {

void gather(const Tensor& x, std::vector<Tensor>& all) { all.push_back(x); }

template <class First, class Second>
void gather(const std::tuple<First, Second>& pair, std::vector<Tensor>& all) {
  gather(std::get<0>(pair), all);
  gather(std::get<1>(pair), all);
}

void derive(const std::vector<Tensor>& results, const Tensor& input) {
  line("  results", results);
  Tensor total = torch::zeros({});
  for (const Tensor& y : results) {
    if (y.defined()) total = total + (y * wave(y.sizes(), 4)).sum();
  }
  total.backward();
  if (input.requires_grad()) line("  gradient", input.grad());
}

void show_state(const Module& module) {
  for (const auto& item : module.named_parameters()) line("  gradient of " + item.key(), item->grad());
  for (const auto& item : module.named_buffers()) line("  " + item.key(), *item);
}

// Runs a clone, which must so have all that the layer has.
template <class Layer, class... More>
void run(Layer original, const Tensor& input, const More&... more) {
  std::cout << original << '\n';
  show::fill(*original);
  Layer layer(std::dynamic_pointer_cast<typename Layer::ContainedType>(original->clone()));
  const Tensor x = input.clone().requires_grad_(input.is_floating_point());
  std::vector<Tensor> results;
  gather(layer(x.clone(), more...), results);
  derive(results, x);
  show_state(*layer);
  layer->eval();
  results.clear();
  gather(layer(input.clone(), more...), results);
  line("  in evaluation", results);
}

void call(const char* text, const Tensor& input, Tensor (*function)(const Tensor&)) {
  std::cout << text << '\n';
  const Tensor x = input.clone().requires_grad_();
  derive({function(x)}, x);
}

#define CALL(input, ...) call(#__VA_ARGS__, input, [](const Tensor& x) -> Tensor { return __VA_ARGS__; })

Tensor rows() { return 3 * wave({3, 4}); }
Tensor lines() { return wave({2, 4, 7}); }
Tensor images() { return wave({2, 4, 6, 7}); }
Tensor classes() { return torch::tensor({2, 0, 3}); }
Tensor chances() { return wave({3, 4}, 2).sigmoid(); }

void linear_and_convolutions() {
  run(Linear(4, 5), rows());
  run(Linear(LinearOptions(7, 2).bias(false)), lines());
  run(Identity(), rows());
  run(Flatten(FlattenOptions().start_dim(0).end_dim(2)), images());
  line("Unflatten", Unflatten(UnflattenOptions(1, {2, 2}))(lines()));
  run(Conv1d(Conv1dOptions(4, 6, 3).stride(2).padding(1).groups(2)), lines());
  run(Conv1d(Conv1dOptions(4, 2, 3).padding(2).padding_mode(torch::kCircular)), lines());
  run(Conv2d(4, 3, 3), images());
  run(Conv2d(Conv2dOptions(4, 3, {2, 3}).stride({2, 1}).padding({0, 1}).dilation(2).bias(false)), images());
  run(Conv2d(Conv2dOptions(4, 3, 4).padding(torch::kSame).padding_mode(torch::kReplicate)), images());
  run(Conv2d(Conv2dOptions(4, 3, 3).padding(torch::kValid)), images()[0]);
  run(Conv2d(Conv2dOptions(4, 3, 3).padding({1, 2}).padding_mode(torch::kReflect)), images());
  run(ConvTranspose1d(ConvTranspose1dOptions(4, 2, 3).stride(2).padding(1).output_padding(1).dilation(2)), lines());
  run(ConvTranspose2d(ConvTranspose2dOptions(4, 6, {3, 2}).stride(2).groups(2)), images());
  const std::vector<int64_t> size{14, 15};
  run(ConvTranspose2d(ConvTranspose2dOptions(4, 1, 3).stride(2)), images(), torch::IntArrayRef(size));
  CALL(rows(), F::linear(x, wave({2, 4}), wave({2})));
  CALL(lines(), F::conv1d(x, wave({2, 4, 3}), F::Conv1dFuncOptions().padding(torch::kSame).bias(wave({2}))));
  CALL(images(), F::conv2d(x, wave({2, 2, 3, 3}), F::Conv2dFuncOptions().stride(2).padding({1, 0}).groups(2)));
  CALL(lines(), F::conv_transpose1d(x, wave({4, 2, 3})));
  CALL(images(), F::conv_transpose2d(x, wave({4, 2, 3, 3}), F::ConvTranspose2dFuncOptions().stride(2).padding(1)));
  REFUSED(Conv2d(Conv2dOptions(4, 3, 3).groups(2)));
  REFUSED(Conv2d(Conv2dOptions(4, 3, 3).stride(2).padding(torch::kSame)));
  REFUSED(Conv2dOptions(4, 3, {1, 2, 3}));
  REFUSED(ConvTranspose2d(4, 1, 3)(images(), torch::IntArrayRef(size)));
}

void spatial() {
  run(MaxPool1d(MaxPool1dOptions(3).stride(2).padding(1)), lines());
  run(MaxPool2d(2), images());
  run(MaxPool2d(MaxPool2dOptions({3, 2}).stride({2, 1}).dilation({1, 2}).ceil_mode(true)), images());
  run(AvgPool1d(AvgPool1dOptions(2).padding(1).count_include_pad(false)), lines());
  run(AvgPool2d(AvgPool2dOptions(3).stride(2).ceil_mode(true).divisor_override(5)), images());
  run(AdaptiveAvgPool1d(3), lines());
  run(AdaptiveAvgPool2d(AdaptiveAvgPool2dOptions({1, 3})), images());
  run(AdaptiveMaxPool1d(3), lines());
  run(AdaptiveMaxPool2d(4), images());
  run(Unfold(UnfoldOptions({2, 3}).padding(1).stride(2)), images());
  run(Fold(FoldOptions({4, 5}, 2).dilation({2, 1})), wave({2, 8, 8}));
  run(ZeroPad1d(2), lines());
  run(ZeroPad2d(ZeroPad2dOptions({1, 2, 0, 3})), images());
  run(ReflectionPad1d(ReflectionPad1dOptions({3, 1})), lines());
  run(ReflectionPad2d(1), images());
  run(ReplicationPad1d(2), lines());
  run(ReplicationPad2d(ReplicationPad2dOptions({1, 0, 2, 0})), images());
  run(ConstantPad1d(1, 2.5), lines());
  run(ConstantPad2d(ConstantPad2dOptions({1, 0, 0, 2}, -1)), images());
  run(Upsample(UpsampleOptions().scale_factor(std::vector{2.0, 1.5})), images());
  run(Upsample(UpsampleOptions().size(std::vector<int64_t>{9, 4}).mode(torch::kBilinear).align_corners(true)),
      images());
  run(PixelShuffle(2), wave({2, 8, 2, 3}));
  CALL(images(), F::max_pool2d(x, F::MaxPool2dFuncOptions(3).stride(1)));
  CALL(lines(), F::pad(x, F::PadFuncOptions({2, 1}).mode(torch::kCircular)));
  CALL(rows(), F::pad(x, F::PadFuncOptions({0, 1, 1, -1}).value(7)));
  CALL(lines(), F::interpolate(x, F::InterpolateFuncOptions().size(std::vector<int64_t>{3}).mode(torch::kArea)));
  CALL(images(), F::interpolate(x, F::InterpolateFuncOptions()
                                       .scale_factor(std::vector{1.3, 0.7})
                                       .mode(torch::kBicubic)
                                       .align_corners(false)
                                       .recompute_scale_factor(true)));
  REFUSED(F::interpolate(images()));
  REFUSED(F::pixel_shuffle(images(), 3));
}

void activations() {
  for (const bool inplace : {false, true}) {
    run(ReLU(ReLUOptions(inplace)), rows());
    run(ReLU6(ReLU6Options().inplace(inplace)), 3 * rows());
    run(SELU(SELUOptions(inplace)), rows());
    run(LeakyReLU(LeakyReLUOptions().negative_slope(0.2).inplace(inplace)), rows());
    run(ELU(ELUOptions().alpha(0.7).inplace(inplace)), rows());
    run(CELU(CELUOptions().alpha(0.7).inplace(inplace)), rows());
    run(Hardtanh(HardtanhOptions().min_val(-2).inplace(inplace)), rows());
    run(Threshold(ThresholdOptions(0.5, -4).inplace(inplace)), rows());
    const Tensor x = rows();
    F::leaky_relu(x, F::LeakyReLUFuncOptions().inplace(inplace));
    line("the input", x);
  }
  run(GELU(), rows());
  run(GELU(GELUOptions().approximate("tanh")), rows());
  run(GLU(), rows());
  run(Softplus(SoftplusOptions().beta(2).threshold(3)), rows());
  run(Softmax(1), rows());
  run(Softmin(0), rows());
  run(LogSoftmax(LogSoftmaxOptions(-1)), rows());
  run(Sigmoid(), rows());
  run(Tanh(), rows());
  run(SiLU(), rows());
  run(Mish(), rows());
  run(LogSigmoid(), rows());
  run(Softsign(), rows());
  run(Tanhshrink(), rows());
  run(PReLU(), rows());
  run(PReLU(PReLUOptions().num_parameters(4)), images());
  run(Dropout(0), rows());
  run(Dropout(DropoutOptions(1).inplace(true)), rows());
  run(Dropout2d(1), images());
  SHOW(PReLU(PReLUOptions().init(0.1))->weight);
  SHOW(F::softmax(rows(), F::SoftmaxFuncOptions(1).dtype(torch::kDouble)).element_size());
  CALL(rows(), F::dropout(x, F::DropoutFuncOptions().training(false)));
  REFUSED(Dropout(1.5));
}

void norms_and_tables() {
  run(BatchNorm1d(4), rows());
  run(BatchNorm1d(BatchNorm1dOptions(4).momentum(std::nullopt).eps(0.1)), lines());
  run(BatchNorm2d(BatchNorm2dOptions(4).affine(false).momentum(0.3)), images());
  run(BatchNorm2d(BatchNorm2dOptions(4).track_running_stats(false)), images());
  run(BatchNorm3d(4), wave({2, 4, 2, 3, 2}));
  run(InstanceNorm1d(4), lines());
  run(InstanceNorm2d(InstanceNorm2dOptions(4).affine(true).track_running_stats(true)), images());
  run(LayerNorm(LayerNormOptions({4, 7})), lines());
  run(LayerNorm(LayerNormOptions({4}).elementwise_affine(false).eps(0.5)), rows());
  run(GroupNorm(2, 4), images());
  CALL(rows(), F::batch_norm(x, wave({4}), wave({4}).abs(), F::BatchNormFuncOptions().weight(wave({4}, 1))));
  CALL(rows(), F::layer_norm(x, F::LayerNormFuncOptions({4}).bias(wave({4}))));
  CALL(lines(), F::group_norm(x, F::GroupNormFuncOptions(2).eps(0.1)));
  CALL(rows(), F::normalize(x, F::NormalizeFuncOptions().p(1).dim(0)));
  REFUSED(BatchNorm2d(4)(lines()));

  const Tensor ids = torch::tensor({{1, 4, 4}, {0, 2, 1}});
  run(Embedding(5, 3), ids);
  run(Embedding(EmbeddingOptions(5, 3).padding_idx(-1).max_norm(0.5).norm_type(1)), ids);
  SHOW(Embedding(EmbeddingOptions(5, 3).padding_idx(2))->weight[2]);
  Embedding frozen = Embedding::from_pretrained(wave({5, 3}));
  SHOW(frozen(ids), frozen->weight.requires_grad());
  CALL(wave({5, 3}), F::embedding(torch::tensor({1, 2}), x, F::EmbeddingFuncOptions().padding_idx(1)));
  SHOW(F::one_hot(ids));
  REFUSED(Embedding(EmbeddingOptions(5, 3).padding_idx(5)));
}

void losses() {
  const Tensor weight = wave({4}).abs();
  run(L1Loss(), rows(), chances());
  run(MSELoss(torch::kSum), rows(), chances());
  line("SmoothL1Loss", SmoothL1Loss(SmoothL1LossOptions(torch::kNone).beta(2))(rows(), chances()));
  line("HuberLoss", HuberLoss(HuberLossOptions().delta(0.5))(rows(), chances()));
  run(KLDivLoss(KLDivLossOptions().reduction(torch::kBatchMean)), rows(), chances());
  run(BCELoss(BCELossOptions().weight(weight)), rows().sigmoid(), chances());
  run(BCEWithLogitsLoss(BCEWithLogitsLossOptions().pos_weight(weight).reduction(torch::kSum)), rows(), chances());
  run(NLLLoss(NLLLossOptions().ignore_index(0)), rows(), classes());
  run(CrossEntropyLoss(), rows(), classes());
  run(CrossEntropyLoss(CrossEntropyLossOptions().weight(weight).label_smoothing(0.2)), rows(), classes());
  run(CrossEntropyLoss(CrossEntropyLossOptions().weight(weight).label_smoothing(0.2)), lines(), lines().softmax(1));
  run(TripletMarginLoss(TripletMarginLossOptions().swap(true).margin(2)), rows(), chances(), wave({3, 4}, 5));
  run(CosineSimilarity(), rows(), wave({1, 4}));
  run(PairwiseDistance(PairwiseDistanceOptions().p(3).keepdim(true)), rows(), chances());
  CALL(wave({3, 1}), F::mse_loss(x, wave({3}, 1)));
  CALL(rows(), F::smooth_l1_loss(x, chances()));
  CALL(rows(), F::huber_loss(x, chances(), F::HuberLossFuncOptions().delta(2).reduction(torch::kSum)));
  CALL(rows(), F::kl_div(x, chances(), F::KLDivFuncOptions().log_target(true).reduction(torch::kNone)));
  REFUSED(F::binary_cross_entropy(chances(), wave({4})));
}

void transformers() {
  const Tensor source = wave({5, 2, 8}, 1);
  const Tensor target = wave({3, 2, 8}, 2);
  const Tensor padding = torch::arange(5) >= torch::tensor({{5}, {3}});
  const Tensor future = TransformerImpl::generate_square_subsequent_mask(3);
  const Tensor none;
  run(MultiheadAttention(8, 2), target, source, source);
  run(MultiheadAttention(8, 2), target, source, 2 * source, padding, true, wave({3, 5}), false);
  run(MultiheadAttention(MultiheadAttentionOptions(8, 4).bias(false)), target, source, source, padding, false);
  run(MultiheadAttention(MultiheadAttentionOptions(8, 2).add_bias_kv(true).add_zero_attn(true)), target, source, source,
      padding, true, wave({3, 5}));
  run(MultiheadAttention(MultiheadAttentionOptions(8, 2).kdim(3).vdim(3)), target, wave({5, 2, 3}), wave({5, 2, 3}, 1));
  const auto encoder = TransformerEncoderLayerOptions(8, 2).dim_feedforward(6).dropout(0);
  const auto decoder = TransformerDecoderLayerOptions(8, 2).dim_feedforward(6).dropout(0).activation(
      [](const Tensor& x) { return torch::tanh(x); });
  run(TransformerEncoderLayer(encoder), source, none, padding);
  run(TransformerDecoderLayer(decoder), target, source, future, wave({3, 5}), none, padding);
  run(TransformerEncoder(TransformerEncoderOptions(encoder, 2).norm(AnyModule(LayerNorm(LayerNormOptions({8}))))),
      target, future);
  run(TransformerDecoder(TransformerDecoderLayer(decoder), 1), target, source);
  run(Transformer(TransformerOptions(8, 2, 1, 1).dim_feedforward(4).dropout(0).activation(torch::kGELU)), source,
      target, none, future, none, padding);
  REFUSED(MultiheadAttention(8, 3));
}

void recurrences() {
  const Tensor tokens = wave({4, 2, 3});
  run(RNN(3, 5), tokens);
  run(RNN(RNNOptions(3, 5).nonlinearity(torch::kReLU).bias(false).num_layers(2)), tokens, wave({2, 2, 5}));
  run(GRU(GRUOptions(3, 5).bidirectional(true).batch_first(true)), tokens, wave({2, 4, 5}));
  run(LSTM(LSTMOptions(3, 5).num_layers(2).dropout(1)), tokens);
  run(LSTM(LSTMOptions(3, 5).num_layers(2).bidirectional(true).proj_size(2)), tokens,
      std::make_tuple(wave({4, 2, 2}), wave({4, 2, 5})));
  run(RNNCell(RNNCellOptions(3, 5).nonlinearity(torch::kReLU)), tokens[0], wave({2, 5}));
  run(GRUCell(GRUCellOptions(3, 5).bias(false)), tokens[0]);
  run(LSTMCell(3, 5), tokens[0], std::make_tuple(wave({2, 5}), wave({2, 5}, 1)));
  REFUSED(GRU(3, 5)(tokens, wave({1, 3, 5})));
}

}  // namespace

int main() {
  linear_and_convolutions();
  spatial();
  activations();
  norms_and_tables();
  losses();
  transformers();
  recurrences();
}
