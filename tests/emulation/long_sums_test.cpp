// One block's share of a problem that fills the GPU, and so is not cut into slices. The whole would take minutes here.
#include "kernels/cuda/reduce.h"
#include "kernels/cuda/register_product.h"
#include "runtime/gpu.h"
#include "tests/support/check.h"
#include "wick/ops.h"

namespace wick::test {
namespace {

namespace device = kernels::cuda;

constexpr float kTerm = 0.3F;

// A row of equal terms times a column of ones.
struct Dot : device::ProductShape {
  kernels::Input a(int64_t /*batch*/, int64_t /*row*/, int64_t /*p*/) const { return {values, kFloat32}; }
  kernels::Input b(int64_t /*batch*/, int64_t /*p*/, int64_t /*column*/) const { return {values + 1, kFloat32}; }
  void finish(int64_t /*batch*/, int64_t /*row*/, int64_t /*column*/, float sum) const { values[2] = sum; }

  float* values;
};

TEST_CASE("no rung's sum drifts over a deep slice") {
  constexpr int64_t kDepth = 8192;
  for (const auto rung :
       {device::launch_plain<float, Dot>, device::launch_shared<Dot>, device::launch_registers<Dot>}) {
    const Tensor values = tensor({kTerm, 1.0F, 0.0F}).cuda();
    const Dot dot = {{1, 1, 1, kDepth, true, true}, values.data_ptr<float>()};
    device::run_sliced<float>(cuda::GpuContext(kCUDA), dot, /*blocks=*/1024, rung);
    check_close(values[2], tensor(kTerm * kDepth), 1e-5, 0);
  }
}

// The tensor cores' sums cannot be compensated.
TEST_CASE("a product that fills the GPU is still sliced if it is very deep") {
  const device::Slices<float> slices({1, 4096, 4096, 10'000'000}, /*blocks=*/1024);
  CHECK(slices.depth <= 1 << 16);
  CHECK(slices.count * slices.depth >= 10'000'000);
}

TEST_CASE("a reduction's sums do not drift over a long line") {
  constexpr int64_t kSize = 100'000;
  device::ReductionPlan plan({1 << 20, kSize, false});
  REQUIRE(plan.slices == 1);
  plan.groups = 1;
  const Tensor sums = zeros(3, kCUDA);
  auto* out = sums.data_ptr<float>();
  const cuda::GpuContext context(kCUDA);
  using Pair = device::Pair<float>;
  device::reduce_slices(
      context, {1, kSize, false}, plan, 0.0F, [](int64_t /*line*/, int64_t /*i*/) { return kTerm; }, device::Add(),
      [=](int64_t /*line*/, float sum) { out[0] = sum; });
  device::reduce_slices(
      context, {1, kSize, false}, plan, Pair{},
      [](int64_t /*line*/, int64_t /*i*/) {
        return Pair{kTerm, 2 * kTerm};
      },
      device::Add(), [=](int64_t /*line*/, Pair sum) { out[1] = sum.first, out[2] = sum.second; });
  check_close(sums, tensor({1, 1, 2}) * (kTerm * kSize), 1e-5, 0);
}

}  // namespace
}  // namespace wick::test
