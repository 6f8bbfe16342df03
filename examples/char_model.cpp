// A language model from modules: a causal transformer learns a sentence by heart, from a dataset of your own.
#include <wick/data/collate.h>
#include <wick/data/loader.h>
#include <wick/wick.h>

#include <iostream>

using namespace wick;

namespace {

constexpr int64_t kWindow = 8;
constexpr int64_t kWidth = 32;

Tensor ids_of(const std::string& text) { return tensor(std::vector<int64_t>(text.begin(), text.end())); }

// Each item is a window of the text, and the same one character later.
struct Windows {
  Tensor ids;
  int64_t size() const { return ids.size(0) - kWindow; }
  std::pair<Tensor, Tensor> get(int64_t i) const { return {ids.narrow(0, i, kWindow), ids.narrow(0, i + 1, kWindow)}; }
};

struct CharModel : nn::Layer {
  nn::Slot<nn::Layer> characters = add("characters", nn::Embedding(128, kWidth));
  Tensor positions = register_parameter("positions", randn({kWindow, kWidth}));
  nn::Slot<nn::TransformerEncoder> encoder =
      add("encoder",
          nn::TransformerEncoder(kWidth, 4, {.num_layers = 1, .layer = {.dim_feedforward = 64, .batch_first = true}}));
  nn::Slot<nn::Layer> out = add("out", nn::Linear(kWidth, 128));

  Tensor forward(const Tensor& ids) override {
    return out(encoder->forward(characters(ids) + positions, {.is_causal = true}));
  }
};

}  // namespace

int main() {
  const std::string text = "a small flame needs only oil, air and one good wick";
  CharModel model;
  data::DataLoader loader(Windows{ids_of(text)}, data::default_collate, {.batch_size = 16, .shuffle = true});
  optim::AdamW optimizer(model.parameters(), {.lr = 1e-2});
  for (int epoch = 0; epoch < 40; ++epoch) {
    for (const auto& [x, y] : loader) {
      optimizer.zero_grad();
      cross_entropy(model(x).flatten(0, 1), y.flatten()).backward();
      optimizer.step();
    }
  }

  model.eval();
  const NoGradGuard no_grad;
  std::string written = text.substr(0, kWindow);
  while (written.size() < text.size()) {
    const Tensor scores = model(ids_of(written.substr(written.size() - kWindow)).unsqueeze(0));
    written += static_cast<char>(argmax(scores[0][-1]).item<int64_t>());
  }
  std::cout << written << '\n';
  return written == text ? 0 : 1;
}
