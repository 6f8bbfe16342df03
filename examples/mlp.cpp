// Trains a small network in mixed precision to tell which of three interleaved spirals a point lies on.
#include <wick/wick.h>

#include <cstdio>
#include <numbers>

using namespace wick;

namespace {

constexpr int64_t kSpirals = 3;

struct Mlp : nn::Layer {
  nn::Slot<nn::Layer> hidden = add("hidden", nn::Linear(2, 128));
  nn::Slot<nn::Layer> out = add("out", nn::Linear(128, kSpirals));
  Tensor forward(const Tensor& x) override { return out(relu(hidden(x))); }
};

struct Batch {
  Tensor points;
  Tensor labels;
};

Batch draw_points(int64_t count) {
  const Tensor labels = randint(kSpirals, {count});
  const Tensor radius = 0.3 + 2 * rand({count});
  const Tensor angle = labels * (2 * std::numbers::pi / kSpirals) + 2 * radius + 0.2 * randn({count});
  return {stack({radius * cos(angle), radius * sin(angle)}, 1), labels};
}

}  // namespace

int main() {
  Mlp model;
  optim::AdamW optimizer(model.parameters(), {.lr = 1e-2});
  optim::GradScaler scaler;
  for (int step = 0; step <= 300; ++step) {
    const Batch batch = draw_points(128);
    optimizer.zero_grad();
    const Tensor loss = autocast(kFloat16, [&] { return cross_entropy(model(batch.points), batch.labels); });
    scaler.scale(loss).backward();
    scaler.step(optimizer);
    scaler.update();
    if (step % 100 == 0) std::printf("step %3d: loss %.3f\n", step, loss.item<double>());
  }

  const NoGradGuard no_grad;
  const Batch unseen = draw_points(1000);
  const auto accuracy = mean((argmax(model(unseen.points), 1) == unseen.labels).to(kFloat32)).item<double>();
  std::printf("accuracy on unseen points: %.1f%%\n", 100 * accuracy);
  return accuracy > 0.95 ? 0 : 1;
}
