// On an emulated GPU, which counts what is copied from it: no op does its work on the host.
#include "tests/emulator/emulator.h"
#include "tests/ops/trial.h"
#include "tests/support/check.h"

namespace wick::test {
namespace {

TEST_CASE("no op brings more than single numbers to the host") {
  REQUIRE(tested_device().is_cuda());
  for (const Row& row : table()) {
    for (const Sample& sample : row.samples) {
      INFO(row.name);
      const Tensors inputs = leaves(arrange(draw(sample, kFloat32), Layout::kContiguous, kCUDA));
      const int64_t before = emulator::counts().array_downloads;
      const Tensor output = run(row.call, inputs);
      if (output.requires_grad()) gradients(output, ones_like(output), inputs);
      CHECK(output.is_cuda() == !row.moves_to_cpu());
      if (output.is_cuda()) CHECK(emulator::counts().array_downloads == before);
    }
  }
}

}  // namespace
}  // namespace wick::test
