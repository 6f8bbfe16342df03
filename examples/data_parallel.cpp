// Fits a line in as many processes as there are: wick launch --nproc 2 -- example-data_parallel
#include <wick/dist.h>
#include <wick/wick.h>

#include <iostream>

using namespace wick;

int main() {
  const dist::ProcessGroup group;  // from the launcher's variables
  nn::Linear model(3, 1);
  const dist::DistributedDataParallel parallel(model, group);
  optim::SGD optimizer(model.parameters(), {.lr = 0.1});

  manual_seed(group.rank());  // each rank has other data
  for (int step = 0; step < 100; ++step) {
    const Tensor x = randn({16, 3});
    optimizer.zero_grad();
    mse_loss(model(x), matmul(x, tensor({{1.0}, {2.0}, {3.0}}))).backward();  // which averages the ranks' gradients
    optimizer.step();
  }
  if (group.rank() == 0) std::cout << model.weight << '\n';
}
