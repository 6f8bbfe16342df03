// The tuned batch norm and pooling against their references, on random shapes between guard bytes.
#include "kernels/norm/batch_norm.h"
#include "kernels/pool/pool.h"
#include "tests/kernels/guarded.h"
#include "tests/support/check.h"

namespace wick::test {
namespace {

using Arrays = std::vector<Guarded>;

// Runs each variant on its own copy of the results, and gives the reference's. `bind` takes a copy and gives the
// arguments. Sums may be off by `slack`.
template <class Args, class Bind>
Arrays check_variants(const kernels::Kernel<Args>& kernel, const Arrays& results, double slack, const Bind& bind) {
  INFO(std::string(kernel.name));
  Arrays expected = results;
  run_variant(kernel.variants.back(), bind(expected));
  for (const auto& variant : kernel.variants.first(kernel.variants.size() - 1)) {
    Arrays alone = results;
    Arrays shared = results;
    if (!variant.can_run(bind(alone))) continue;
    run_variant(variant, bind(alone));
    run_variant(variant, bind(shared), 3);
    for (size_t i = 0; i < results.size(); ++i) {
      const DType dtype = results[i].in().dtype;
      check_near(alone[i], expected[i], is_floating_point(dtype) ? epsilon(dtype) + slack : 0, slack);
      CHECK(alone[i].same_bits(shared[i]));
    }
  }
  return expected;
}

void check_batch_norm(Dice& dice, kernels::BatchNormProblem p) {
  const DType dtype = dice.pick({kFloat32, kFloat16, kBFloat16});
  INFO(p.outer, " x ", p.channels, " x ", p.inner, " of ", std::string(to_string(dtype)));
  const int64_t size = p.outer * p.channels * p.inner;
  const Guarded x(size, dtype, dice);
  const Guarded other(size, dtype, dice);  // the residual, and dy
  const Guarded parameters(2 * p.channels, kFloat32, dice);
  const kernels::Input residual = dice.one_in(2) ? other.in() : kernels::Input();
  p.x = x.in();
  p.training = !dice.one_in(4);
  p.relu = dice.one_in(2);

  const Arrays results = {
      {size, dtype}, {kernels::kBatchNormRows * p.channels, kFloat32}, {2 * p.channels, kFloat32, dice}};
  const Arrays saved = check_variants(kernels::batch_norm, results, 2e-6, [&](Arrays& out) {
    return kernels::BatchNormArgs{p,
                                  parameters.in(),
                                  parameters.in() + p.channels,
                                  out[2].out(),
                                  out[2].out() + p.channels,
                                  0.1,
                                  2,
                                  residual,
                                  out[0].out(),
                                  out[1].out()};
  });
  const double slack = 1e-6 * std::sqrt(p.outer * p.inner);
  check_variants(kernels::batch_norm_backward, {{size, dtype}, {2 * p.channels, kFloat32}}, slack, [&](Arrays& out) {
    return kernels::BatchNormBackwardArgs{p, saved[1].in(), other.in(), out[0].out(), out[1].out()};
  });
}

TEST_CASE("batch norm matches its reference for any number of channels, on any number of threads") {
  if (kernels::best_cpu_backend() == kernels::Backend::kEigen) return skip("this CPU runs only the reference");
  Dice dice(1);
  for (int i = 0; i < 40; ++i) {
    check_batch_norm(dice, {dice.between(2, 40), dice.between(1, 20), dice.one_in(2) ? 1 : dice.between(2, 24)});
  }
  // Several pieces: of narrow rows, of wide ones, and of one plane.
  check_batch_norm(dice, {7001, 5, 1});
  check_batch_norm(dice, {131, 264, 1});
  check_batch_norm(dice, {1, 2, 16411});
}

kernels::PoolAxis random_axis(Dice& dice, int64_t size) {
  if (dice.one_in(4)) return {size, dice.between(1, size + 3)};
  kernels::PoolAxis axis = {size, 0, dice.between(1, std::min<int64_t>(size, 4)), dice.between(1, 3)};
  axis.padding = dice.between(0, axis.kernel / 2);
  axis.dilation = dice.between(1, std::min<int64_t>(size / axis.kernel, 3));
  axis.windows = (size + 2 * axis.padding - (axis.kernel - 1) * axis.dilation - 1) / axis.stride + 1;
  return axis;
}

void check_pooling(Dice& dice, int64_t channels, int64_t height, int64_t width) {
  const kernels::PoolProblem p = {2, channels, random_axis(dice, height), random_axis(dice, width)};
  const DType dtype = dice.pick({kFloat32, kFloat16, kBFloat16});
  INFO(channels, " x ", height, " x ", width, " of ", std::string(to_string(dtype)));
  const Guarded x(p.batch * height * width * channels, dtype, dice);
  const Guarded dy(p.batch * p.rows.windows * p.columns.windows * channels, dtype, dice);
  const Guarded y(dy.size(), dtype);
  const Guarded dx(x.size(), dtype);
  const Guarded winners(y.size(), p.rows.longest() * p.columns.longest() > 256 || dice.one_in(3) ? kInt32 : kUInt8);
  const kernels::Divisor divisor = {dice.one_in(2)};

  const Arrays saved = check_variants(kernels::max_pool, {y, winners}, 0, [&](Arrays& out) {
    return kernels::MaxPoolArgs{p, x.in(), out[0].out(), out[1].out()};
  });
  check_variants(kernels::max_pool_backward, {dx}, 1e-6, [&](Arrays& out) {
    return kernels::MaxPoolBackwardArgs{p, saved[1].in(), dy.in(), out[0].out()};
  });
  check_variants(kernels::average_pool, {y}, 1e-6, [&](Arrays& out) {
    return kernels::AveragePoolArgs{p, divisor, x.in(), out[0].out()};
  });
  check_variants(kernels::average_pool_backward, {dx}, 1e-6, [&](Arrays& out) {
    return kernels::AveragePoolArgs{p, divisor, dy.in(), out[0].out()};
  });
}

TEST_CASE("pooling matches its reference for any windows and channels, on any number of threads") {
  if (kernels::best_cpu_backend() == kernels::Backend::kEigen) return skip("this CPU runs only the reference");
  Dice dice(2);
  for (int i = 0; i < 60; ++i) check_pooling(dice, dice.between(1, 26), dice.between(1, 9), dice.between(1, 9));
  for (const int64_t channels : {16, 21}) check_pooling(dice, channels, 33, 34);
}

}  // namespace
}  // namespace wick::test
