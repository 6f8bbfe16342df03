// The ways to look inside a model: a summary, a profile, and the op that makes a NaN. It writes trace.json.
#include <wick/wick.h>

#include <iostream>

using namespace wick;

int main() {
  nn::Sequential model(nn::Linear(256, 1024), nn::GELU(), nn::Linear(1024, 10));
  std::cout << nn::summary(model) << '\n';

  const Tensor x = randn({128, 256});
  const Tensor y = randint(10, {128});
  optim::AdamW optimizer(model.parameters());

  Profiler profiler;
  for (int step = 0; step < 20; ++step) {
    const ProfileSpan span("my step");
    optimizer.zero_grad();
    cross_entropy(model(x), y).backward();
    optimizer.step();
  }
  profiler.stop();
  std::cout << profiler.table(6) << '\n';
  profiler.save_trace("trace.json");

  try {
    const AnomalyGuard anomalies;
    const Tensor distance = sqrt(sum(square(model(x) - model(x).detach())));  // the root of 0 has no finite slope
    distance.backward();
  } catch (const Error& error) {
    std::cout << error.what() << '\n';
    return 0;
  }
  return 1;
}
