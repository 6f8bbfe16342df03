// What the profiler costs: the smallest op and a small training step, with it off and on, in turns.
#include <algorithm>
#include <chrono>
#include <cstdio>

#include "wick/wick.h"

namespace {

using namespace wick;

constexpr int kRounds = 41;

void compare(const char* name, int calls, const std::function<void()>& work) {
  std::vector<double> microseconds[2];
  for (int round = 0; round < 2 * kRounds; ++round) {
    std::optional<Profiler> profiler;
    if (round % 2 == 1) profiler.emplace();
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < calls; ++i) work();
    const std::chrono::duration<double, std::micro> taken = std::chrono::steady_clock::now() - start;
    microseconds[round % 2].push_back(taken.count() / calls);
  }
  for (std::vector<double>& times : microseconds) std::sort(times.begin(), times.end());
  std::printf("%-16s off %10.3f us   on %10.3f us\n", name, microseconds[0][kRounds / 2], microseconds[1][kRounds / 2]);
}

}  // namespace

int main() {
  const Tensor x = ones(8);
  compare("add", 20'000, [&] { return x + x; });

  nn::TransformerEncoder model(128, 4, {.num_layers = 2, .layer = {.dim_feedforward = 512}});
  optim::Adam optimizer(model.parameters());
  const Tensor tokens = randn({16, 32, 128});
  compare("training step", 5, [&] {
    optimizer.zero_grad();
    mse_loss(model.forward(tokens), tokens).backward();
    optimizer.step();
  });
}
