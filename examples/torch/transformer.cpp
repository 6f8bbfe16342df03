// Trains an encoder-decoder transformer for a few steps to reverse sequences, and decodes with it. It is written for
// LibTorch. Weights and sequences come from formulas, so that every library starts from the same numbers.
#include <torch/torch.h>

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <random>
#include <utility>

namespace nn = torch::nn;
namespace F = torch::nn::functional;
using torch::indexing::None;
using torch::indexing::Slice;

namespace {

constexpr int64_t kPad = 0;
constexpr int64_t kStart = 1;
constexpr int64_t kTokens = 8;
constexpr int64_t kLength = 5;
constexpr int64_t kWidth = 32;

// The standard fixes this engine's sequence, but not that of its distributions.
int64_t draw(int64_t count) {
  static std::mt19937 engine(3);
  return static_cast<int64_t>(engine()) % count;
}

// Sources [kLength, count] of three to five tokens, and their reversals after a start token. Both are padded.
std::pair<torch::Tensor, torch::Tensor> make_batch(int64_t count) {
  auto source = torch::full({kLength, count}, kPad, torch::kLong);
  auto target = torch::full({kLength + 1, count}, kPad, torch::kLong);
  target[0] = kStart;
  auto from = source.accessor<int64_t, 2>();
  auto to = target.accessor<int64_t, 2>();
  for (int64_t i = 0; i < count; ++i) {
    const int64_t length = kLength - draw(3);
    for (int64_t t = 0; t < length; ++t) from[t][i] = to[length - t][i] = 2 + draw(kTokens - 2);
  }
  return {source, target};
}

struct ReverserImpl : nn::Module {
  ReverserImpl() {
    embedding = register_module("embedding", nn::Embedding(nn::EmbeddingOptions(kTokens, kWidth).padding_idx(kPad)));
    transformer = register_module(
        "transformer",
        nn::Transformer(
            nn::TransformerOptions(kWidth, 4, 2, 2).dim_feedforward(64).dropout(0).activation(torch::kGELU)));
    head = register_module("head", nn::Linear(kWidth, kTokens));

    const auto rates = torch::exp(torch::arange(0, kWidth, 2) * (-std::log(100.0) / kWidth));
    const auto angles = torch::arange(kLength + 1).unsqueeze(1) * rates;
    positions = register_buffer("positions", torch::cat({angles.sin(), angles.cos()}, 1).unsqueeze(1));
  }

  torch::Tensor embed(const torch::Tensor& tokens) {
    return embedding(tokens) * std::sqrt(kWidth) + positions.index({Slice(None, tokens.size(0))});
  }

  torch::Tensor forward(const torch::Tensor& source, const torch::Tensor& target) {
    const auto future = nn::TransformerImpl::generate_square_subsequent_mask(target.size(0)).to(target.device());
    const auto padding = (source == kPad).t();
    return head(transformer->forward(embed(source), embed(target), {}, future, {}, padding, {}, padding));
  }

  nn::Embedding embedding = nullptr;
  nn::Transformer transformer = nullptr;
  nn::Linear head = nullptr;
  torch::Tensor positions;
};
TORCH_MODULE(Reverser);

void initialize(Reverser& model) {
  const torch::NoGradGuard no_grad;
  for (auto& parameter : model->named_parameters()) {
    if (parameter.key().find("norm") != std::string::npos) continue;
    float* values = parameter->data_ptr<float>();
    for (int64_t i = 0; i < parameter->numel(); ++i) values[i] = static_cast<float>(draw(401) - 200) / 1000;
  }
}

}  // namespace

int main() {
  const torch::Device device(torch::cuda::is_available() ? torch::kCUDA : torch::kCPU);
  Reverser model;
  initialize(model);
  model->to(device);
  // With the usual eps, Adam would turn the rounding errors of gradients near zero into whole steps.
  torch::optim::AdamW optimizer(model->parameters(), torch::optim::AdamWOptions(3e-3).eps(1e-4));
  torch::optim::StepLR scheduler(optimizer, 20, 0.5);

  for (int step = 1; step <= 40; ++step) {
    const auto [source, target] = make_batch(32);
    const auto logits = model(source.to(device), target.slice(0, 0, -1).to(device));
    const auto loss = F::cross_entropy(logits.reshape({-1, kTokens}), target.slice(0, 1).flatten().to(device),
                                       F::CrossEntropyFuncOptions().ignore_index(kPad).label_smoothing(0.05));
    optimizer.zero_grad();
    loss.backward();
    const double norm = nn::utils::clip_grad_norm_(model->parameters(), 1.0);
    optimizer.step();
    scheduler.step();
    if (step % 5 == 0) std::printf("step %d: loss %.6f, gradient norm %.6f\n", step, loss.item<double>(), norm);
  }

  model->eval();
  const torch::NoGradGuard no_grad;
  const auto source = make_batch(1).first.to(device);
  auto output = torch::full({1, 1}, kStart, source.options());
  for (int64_t t = 0; t < kLength; ++t) {
    const auto [probability, token] = model(source, output)[-1].softmax(-1).max(-1);
    std::printf("source %d, output %d with probability %.6f\n", source[t].item<int>(), token.item<int>(),
                probability.item<double>());
    output = torch::cat({output, token.unsqueeze(0)});
  }
}
