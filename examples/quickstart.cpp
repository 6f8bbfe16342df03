// The shortest way to train: a small network learns whether a point lies inside a circle.
#include <wick/wick.h>

#include <iostream>

using namespace wick;

int main() {
  const Tensor x = randn({512, 2});
  const Tensor y = (sum(x * x, 1) < 1).to(kInt64);  // is the point inside the circle?

  nn::Sequential model(nn::Linear(2, 64), nn::ReLU(), nn::Linear(64, 2));
  optim::AdamW optimizer(model.parameters(), {.lr = 1e-2});
  for (int step = 0; step < 200; ++step) {
    optimizer.zero_grad();
    cross_entropy(model(x), y).backward();
    optimizer.step();
  }

  const auto right = sum(argmax(model(x), 1) == y).item<int64_t>();
  std::cout << right << " of 512 points are right\n";
  return right > 500 ? 0 : 1;
}
