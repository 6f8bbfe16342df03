// Shapes that tempt an op to take far more memory than its input and output have.
#include <functional>

#include "tests/support/check.h"
#include "wick/attention.h"
#include "wick/autograd.h"
#include "wick/ops.h"
#include "wick/system.h"

namespace wick::test {
namespace {

using Operands = std::vector<Tensor>;

// The peak memory of an op and its gradients on 16 threads, as a multiple of its inputs and its output.
double memory_factor(const std::vector<Shape>& shapes, const std::function<Tensor(const Operands&)>& op) {
  const int usual = get_num_threads();
  set_num_threads(16);
  const int64_t before = memory_stats().allocated;
  Operands inputs;
  for (const Shape& shape : shapes) inputs.push_back(ones(shape).requires_grad_());
  const int64_t given = memory_stats().allocated - before;
  reset_peak_memory_stats();
  const Tensor output = op(inputs);
  autograd::grad({output}, inputs, {ones_like(output)});
  set_num_threads(usual);
  const int64_t needed = given + output.numel() * int64_t{sizeof(float)};
  return static_cast<double>(memory_stats().peak_allocated - before) / static_cast<double>(needed);
}

TEST_CASE("the scratch memory for one long row grows neither with the lanes nor with the threads") {
  constexpr int64_t kRow = 1'000'000;
  CHECK(memory_factor({{1, kRow}}, [](const Operands& x) { return adaptive_avg_pool1d(x[0], 1); }) < 6);
  CHECK(memory_factor({{1, kRow}}, [](const Operands& x) { return max_pool1d(x[0], 16); }) < 6);
  CHECK(memory_factor({{kRow}}, [](const Operands& x) { return softmax(x[0], 0); }) < 6);
  CHECK(memory_factor({{2, 16}, {20'000, 16}, {20'000, 16}},
                      [](const Operands& x) { return attention(x[0], x[1], x[2]); }) < 6);
}

TEST_CASE("interpolate shrinks one dimension before it stretches another") {
  for (const char* mode : {"nearest", "bilinear", "area"}) {
    const InterpolateOptions options = {.size = {2000, 1}, .mode = mode};
    CHECK(memory_factor({{4, 4, 1, 2000}}, [&](const Operands& x) { return interpolate(x[0], options); }) < 16);
  }
}

TEST_CASE("matmul does not copy an operand for each matrix that it is broadcast to") {
  const auto product = [](const Operands& x) { return matmul(x[0], x[1]); };
  CHECK(memory_factor({{500, 500}, {200, 500, 1}}, product) < 20);
  CHECK(memory_factor({{200, 1, 500}, {1, 500, 500}}, product) < 20);
  CHECK(memory_factor({{100, 1, 1, 2500}, {100, 2500, 1}}, product) < 20);

  const Tensor a = arange(2 * 9 * 2 * 40).view({2, 9, 1, 2, 40}).to(kFloat64);
  const Tensor b = arange(2 * 8 * 40 * 3).view({2, 1, 8, 40, 3}).to(kFloat64);
  const Tensor c = matmul(a, b);
  check_close(c, sum(a.unsqueeze(-1) * b.unsqueeze(-3), -2), 0, 0);
  CHECK(c.is_contiguous());
}

TEST_CASE("attention does not spread a mask over all scores") {
  const Shape shape = {2, 2, 1, 1000, 16};
  const AttentionOptions options = {.mask = ones({2, 1, 1, 1, 1000}, kBool)};
  const auto attended = [&](const Operands& x) { return attention(x[0], x[1], x[2], options); };
  CHECK(memory_factor({shape, shape, shape}, attended) < 10);
}

}  // namespace
}  // namespace wick::test
