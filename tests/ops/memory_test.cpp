// Every op takes memory in proportion to its inputs and its output, and one that reads or writes a part of a tensor
// takes it for that part alone.
#include <algorithm>
#include <map>

#include "tests/ops/trial.h"
#include "tests/support/check.h"
#include "tests/support/thread_count.h"
#include "wick/system.h"

namespace wick::test {
namespace {

using indexing::Slice;

// Of the inputs and the output together. At this size a quadratic temporary is tens or thousands of times as large.
constexpr int64_t kGrownElements = 8192;
// The most that an op and its gradient may take for each byte of those. The gradients themselves are 1, and int64
// positions or float64 steps are 2 for each float.
constexpr double kMostPerByte = 12;

int64_t count_elements(const Sample& sample) {
  int64_t count = 0;
  for (const Arg& arg : sample) count += arg.shape.numel();
  return count;
}

// The most memory that `work` holds beyond what was in use before it.
int64_t peak_of(const std::function<void()>& work, Device device = tested_device()) {
  const int64_t before = memory_stats(device).allocated;
  reset_peak_memory_stats(device);
  work();
  return memory_stats(device).peak_allocated - before;
}

// The sample with each size, and each bound of an index, multiplied by its factor.
Sample scaled(Sample sample, const std::map<int64_t, int64_t>& factors) {
  const auto scale = [&](int64_t& size) { size *= factors.contains(size) ? factors.at(size) : 1; };
  for (Arg& arg : sample) {
    std::for_each(arg.shape.begin(), arg.shape.end(), scale);
    scale(arg.bound);
  }
  return sample;
}

// A large form of a sample. Equal sizes grow together, by turns, unless the call then refuses its arguments.
Sample grown(const Call& call, const Sample& sample) {
  std::map<int64_t, int64_t> factors;
  for (const Arg& arg : sample) {
    for (const int64_t size : arg.shape) {
      if (size > 1) factors[size] = 1;
    }
  }
  for (bool grew = true; std::exchange(grew, false);) {
    for (auto& [size, factor] : factors) {
      factor *= 3;
      const Sample larger = scaled(sample, factors);
      try {
        if (count_elements(larger) + run(call, draw(larger, kFloat32)).numel() >= kGrownElements) return larger;
        grew = true;
      } catch (const Error&) {
        factor /= 3;
      }
    }
  }
  return scaled(sample, factors);
}

struct Usage {
  int64_t peak = 0;
  int64_t job = 0;  // the bytes of the inputs and the output
};

Usage usage_of(const Call& call, const Sample& sample) {
  const Tensors inputs = leaves(arrange(draw(sample, kFloat32), Layout::kContiguous, tested_device()));
  Usage usage;
  usage.peak = peak_of([&] {
    const Tensor output = run(call, inputs);
    usage.job = output.nbytes();
    if (output.requires_grad()) output.backward(ones_like(output));
  });
  for (const Tensor& input : inputs) usage.job += input.nbytes();
  return usage;
}

// What the large form takes beyond the small one, which has the kernels' fixed buffers too.
double memory_per_byte(const Call& call, const Sample& sample) {
  const Usage large = usage_of(call, grown(call, sample));
  return static_cast<double>(large.peak - usage_of(call, sample).peak) / static_cast<double>(large.job);
}

// The largest of those that are not large already.
const Sample& sample_to_grow(const Row& row) {
  const auto worth = [](const Sample& sample) {
    const bool suits = std::none_of(sample.begin(), sample.end(), [](const Arg& arg) {
      return arg.kind == Arg::kExtreme || arg.shape.numel() == 0 || arg.shape.numel() > 4096;
    });
    return suits ? count_elements(sample) : 0;
  };
  return *std::ranges::max_element(row.samples, {}, worth);
}

// Kernels have buffers for each thread, whose number is the machine's.
struct OneThread : ThreadCount {
  OneThread() : ThreadCount(1) {}
};

TEST_CASE("every op takes memory in proportion to its inputs and its output, forward and backward") {
  const OneThread one_thread;
  for (const Row& row : every_call()) {
    INFO(row.name);
    CHECK(memory_per_byte(row.call, sample_to_grow(row)) <= kMostPerByte);
  }
}

TEST_CASE("the measure of memory finds a quadratic temporary, in either direction") {
  const Call all_pairs = CALL(sum(x[0].unsqueeze(1) * x[0], 0));
  const Call through_gradient = CALL(x[0].expand({x[0].size(0), -1, -1})[0]);
  CHECK(memory_per_byte(all_pairs, {any({3, 3})}) > kMostPerByte);
  CHECK(memory_per_byte(through_gradient, {any({3, 3})}) > kMostPerByte);
}

TEST_CASE("60000 draws from 60000 weights take a few megabytes") {
  CHECK(peak_of([] { ones(60000).multinomial(60000, true); }, kCPU) < 6'000'000);
}

TEST_CASE("a sparse product does not hold a row for each entry") {
  const Tensor values = ones({128, 128}).to_sparse().requires_grad_();
  const Tensor dense = ones({128, 64}).requires_grad_();
  Tensor y;
  CHECK(peak_of([&] { (y = matmul(values, dense)).sum().backward(); }, kCPU) < 128 * 128 * 64 * 4 / 2);
  check_close(y, full({128, 64}, 128));
  check_close(dense.grad(), full({128, 64}, 128));
  check_close(values.grad().to_dense(), full({128, 128}, 64));
}

TEST_CASE("sorting one row takes no more memory on many threads") {
  const Tensor x = rand(10000);
  const OneThread one_thread;
  const int64_t alone = peak_of([&] { topk(x, 3); }, kCPU);
  set_num_threads(8);
  CHECK(peak_of([&] { topk(x, 3); }, kCPU) == alone);
}

// Calls check(table) for a table of 1 MB in three layouts.
void for_each_table(const std::function<void(const Tensor&)>& check) {
  const Device device = tested_device();
  for (const Tensor& table :
       {empty({512, 512}, device), empty({512, 512}, device).t(), empty({512, 1024}, device).slice(1, 1, {}, 2)}) {
    INFO("strides ", to_string(table.strides()));
    check(table);
  }
}

constexpr int64_t kLittle = 1 << 16;

TEST_CASE("reading a few elements takes no copy of the rest, whatever the strides") {
  const Tensor rows = tensor({7, 300, 7}, tested_device());
  const Tensor flags = arange(512, tested_device()) == 9;
  for_each_table([&](const Tensor& x) {
    CHECK(peak_of([&] { index_select(x, 0, rows); }) < kLittle);
    CHECK(peak_of([&] { index_select(x, 1, rows); }) < kLittle);
    CHECK(peak_of([&] { embedding(x, rows); }) < kLittle);
    CHECK(peak_of([&] { gather(x, 1, rows.view({3, 1})); }) < kLittle);
    CHECK(peak_of([&] { x.index({rows, rows}); }) < kLittle);
    CHECK(peak_of([&] { x.unflatten(1, {2, 256}).index({rows, Slice(), tensor({1})}); }) < kLittle);
    CHECK(peak_of([&] { x.index({Slice(), flags}); }) < kLittle);
    CHECK(peak_of([&] { x.diag(); }) < kLittle);
    CHECK(peak_of([&] { x.trace(); }) < kLittle);
    CHECK(peak_of([&] { pad(x, {-510, 1, -1, -509}); }) < kLittle);
    CHECK(peak_of([&] { index_select(x[0].expand({4096, 512}), 0, rows); }) < kLittle);
  });
}

TEST_CASE("writing a few elements takes no copy of the rest, whatever the strides, with a gradient too") {
  const Tensor rows = tensor({7, 300, 7}, tested_device());
  const Tensor flags = arange(512, tested_device()) == 9;
  for (const bool recorded : {false, true}) {
    const Tensor source = ones({3, 512}, tested_device()).requires_grad_(recorded);
    const Tensor sparse = sparse_coo_tensor(stack({rows, rows}), source.select(1, 0), {512, 512});
    for_each_table([&](const Tensor& x) {
      CHECK(peak_of([&] { x.index_put_({rows}, source); }) < kLittle);
      CHECK(peak_of([&] { x.index_put_({rows, rows}, 1); }) < kLittle);
      CHECK(peak_of([&] { x.index_put_({Slice(), flags}, 1); }) < kLittle);
      CHECK(peak_of([&] { x.index_copy_(0, rows, source); }) < kLittle);
      CHECK(peak_of([&] { x.index_add_(1, rows, source.t()); }) < kLittle);
      CHECK(peak_of([&] { x.scatter_(0, rows.view({1, 3}), source); }) < kLittle);
      CHECK(peak_of([&] { x.scatter_(0, rows.view({1, 3}), 1); }) < kLittle);
      CHECK(peak_of([&] { x.scatter_add_(1, rows.view({3, 1}), source); }) < kLittle);
      CHECK(peak_of([&] { x.masked_fill_(flags, 1); }) < kLittle);
      CHECK(peak_of([&] { x.add_(sparse, 2); }) < kLittle);
      CHECK(peak_of([&] { x.tril_(400); }) < kLittle);
      CHECK(peak_of([&] { x.triu_(-400); }) < kLittle);
    });
  }
}

TEST_CASE("elementwise ops in place take no memory") {
  const Tensor x = rand(1000, tested_device());
  const Tensor counts = ones(1000, x.options().dtype(kInt32));
  CHECK(peak_of([&] { x.neg_().abs_().exp_().log_().sqrt_().tanh_().sigmoid_().pow_(2).pow_(0.5).pow_(3); }) == 0);
  CHECK(peak_of([&] { x.clamp_(0, 1).clamp_min_(0).round_().floor_().relu_(); }) == 0);
  CHECK(peak_of([&] { counts.add_(counts, 3).sub_(1).mul_(2).neg_().abs_().clamp_max_(5); }) == 0);
  check_close(counts, full(1000, 5));
}

}  // namespace
}  // namespace wick::test
