// Whole steps of training on a GPU, beside the same steps on the CPU.
#include "tests/gpu/training.h"

#include "tests/gpu/gpu.h"

namespace wick::test {
namespace {

Tensor losses_of_ten_steps(const Network& network) {
  optim::Adam optimizer(network.module->parameters(), {.lr = 0.01});
  optim::GradScaler scaler({.init_scale = 1024, .growth_interval = 4});
  Tensors losses;
  for (int step = 0; step < 10; ++step) {
    optimizer.zero_grad();
    const Tensor loss = autocast(kFloat16, network.batch.loss) / network.batch.count;
    scaler.scale(loss).backward();
    CHECK(scaler.step(optimizer));
    scaler.update();
    losses.push_back(loss.detach());
  }
  CHECK(scaler.get_scale() == 4096);
  return stack(losses).cpu();
}

void check_training(Network (*make)(Device)) {
  const Tensor expected = losses_of_ten_steps(make(kCPU));
  CHECK(expected[9].item<double>() < 0.9 * expected[0].item<double>());
  for (const bool libraries : {true, false}) {
    INFO("with libraries: ", libraries);
    cuda::set_use_libraries(libraries);
    check_close(losses_of_ten_steps(make(kCUDA)), expected, 0.01, 0);
  }
  cuda::set_use_libraries(true);
}

TEST_CASE("a TagTransformer trains in float16 as on the CPU") {
  NEEDS_GPUS(1);
  check_training(small_transformer);
}

TEST_CASE("a TagTransformer that copies trains in float16 as on the CPU") {
  NEEDS_GPUS(1);
  check_training(copying_transformer);
}

TEST_CASE("a CNN trains in float16 as on the CPU") {
  NEEDS_GPUS(1);
  check_training(small_cnn);
}

TEST_CASE("beam search finds what it finds on the CPU") {
  NEEDS_GPUS(1);
  for (const auto make : {small_transformer, copying_transformer}) {
    const auto decode = [make](Device device) {
      const Network network = make(device);
      return dynamic_cast<models::TagTransformer&>(*network.module)
          .decode({tensor({1, 10, 4, 5, 2}), Packing({5})}, {.beam_size = 2, .max_length = 4})[0];
    };
    const models::Hypothesis found = decode(kCUDA);
    CHECK(found.tokens == decode(kCPU).tokens);
    CHECK(found.log_probability == doctest::Approx(decode(kCPU).log_probability));
  }
}

}  // namespace
}  // namespace wick::test
