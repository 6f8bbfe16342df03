// An indexed write touches the elements that it names and no others, and its sums do not drift.
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "tests/ops/finite_differences.h"
#include "tests/ops/trial.h"
#include "tests/support/check.h"
#include "wick/system.h"

namespace wick::test {
namespace {

using indexing::Slice;

// Zeros that a forked child shares.
Tensor shared_zeros(const Shape& shape) {
  const size_t bytes = shape.numel() * sizeof(float);
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  REQUIRE(memory != MAP_FAILED);
  return from_blob(memory, shape, [bytes](void* data) { munmap(data, bytes); });
}

// Runs `work` in a child process, and `meanwhile` here. Says whether the child got through.
bool in_child(
    const std::function<void()>& work, const std::function<void()>& meanwhile = [] {}) {
  const int usual = get_num_threads();
  set_num_threads(1);
  const pid_t child = fork();
  REQUIRE(child >= 0);
  if (child == 0) {
    signal(SIGSEGV, SIG_DFL);
    try {
      work();
    } catch (...) {
      _exit(1);
    }
    _exit(0);
  }
  meanwhile();
  int status = 0;
  waitpid(child, &status, 0);
  set_num_threads(usual);
  return status == 0;
}

TEST_CASE("two processes that write the even and the odd rows of one tensor lose none") {
  const Tensor table = shared_zeros({2000, 256});
  const auto write_from = [&](int64_t first) {
    for (int64_t row = first; row < 2000; row += 2) table.index_put_({tensor({row})}, ones({1, 256}));
  };
  CHECK(in_child([&] { write_from(0); }, [&] { write_from(1); }));
  CHECK(sum(table.select(1, 0) == 0).item<int64_t>() == 0);
}

TEST_CASE("an indexed write neither reads nor writes any other row") {
  const int64_t width = sysconf(_SC_PAGESIZE) / 4;  // so that a row is a page
  const Tensor row = tensor({2});
  const Tensor flags = tensor({false, false, true});
  const Tensor source = ones({1, width});
  const std::pair<std::string, std::function<void(const Tensor&)>> writes[] = {
      {"index_put_", [&](const Tensor& x) { x.index_put_({row}, source); }},
      {"index_put_ of elements",
       [&](const Tensor& x) {
         x.t().index_put_({tensor({0, 5}), row}, 1);
       }},
      {"index_put_ by a mask", [&](const Tensor& x) { x.index_put_({flags.unsqueeze(1).expand_as(x)}, 1); }},
      {"index_copy_", [&](const Tensor& x) { x.t().index_copy_(1, row, source.t()); }},
      {"index_add_", [&](const Tensor& x) { x.index_add_(0, row, source); }},
      {"scatter_",
       [&](const Tensor& x) {
         x.scatter_(0, row.view({1, 1}), 1);
       }},
      {"scatter_add_",
       [&](const Tensor& x) {
         x.slice(1, 0, {}, 2).scatter_add_(0, row.view({1, 1}), source);
       }},
      {"masked_fill_", [&](const Tensor& x) { x.masked_fill_(flags.unsqueeze(1), 1); }},
      {"add_",
       [&](const Tensor& x) {
         x.add_(sparse_coo_tensor(row.view({1, 1}), source, x.sizes()));
       }},
      {"triu_", [&](const Tensor& x) { x.triu_(-1); }},
      {"tril_", [&](const Tensor& x) { x.t().tril_(1); }}};
  for (const auto& write : writes) {
    INFO(write.first);
    const Tensor table = shared_zeros({3, width}).fill_(7);
    CHECK(in_child([&] {
      if (mprotect(table.data_ptr(), 2 * width * sizeof(float), PROT_NONE) != 0) _exit(1);
      write.second(table);
    }));
    CHECK(table[2][0].item<float>() != 7);
  }
}

TEST_CASE("a bad index leaves the tensor as it was") {
  const Tensor x = zeros({3, 2}, tested_device());
  const Tensor bad = tensor({1, 3}, x.device());
  const Tensor source = ones({2, 2}, x.device());
  check_throws([&] { x.index_put_({bad}, source); }, "index 3 is out of range");
  check_throws([&] { x.index_put_({bad - 1, bad}, 1); }, "index 3 is out of range");
  check_throws([&] { x.index_copy_(0, bad, source); }, "index 3 is out of range");
  check_throws([&] { x.index_add_(0, bad, source); }, "index 3 is out of range");
  check_throws([&] { x.scatter_(0, bad.view({1, 2}), 1); }, "index 3 is out of range");
  check_throws([&] { x.scatter_add_(0, bad.view({1, 2}), source); }, "index 3 is out of range");
  check_close(x, zeros({3, 2}), 0, 0);
}

TEST_CASE("indices and values that overlap the destination are read as they were") {
  const Tensor x = tensor({1, 2, 0}, tested_device());
  check_close(x.clone().index_copy_(0, x, x), tensor({0, 1, 2}), 0, 0);
  check_close(x.index_copy_(0, x, x), tensor({0, 1, 2}), 0, 0);
  check_close(x.index_add_(0, tensor({1, 2, 2}, x.device()), x), tensor({0, 1, 5}), 0, 0);
}

TEST_CASE("a write in place has the values and the gradients of its op, on a view in any layout") {
  const Sample slices = {any({3, 4, 5}), indices({6}, 4), any({3, 6, 5})};
  const Sample elements = {any({3, 4}), indices({2, 7}, 4), any({3, 8})};
  const Sample entries = {any({4, 4, 2}), indices({2, 9}, 4), any({9, 2})};
  const auto sparse = [](In x) { return sparse_coo_tensor(x[1], x[2], x[0].sizes()); };
  const std::tuple<Sample, Call, Call> cases[] = {
      {slices, CALL(x[0].index_add_(1, x[1], x[2])), CALL(index_add(x[0], 1, x[1], x[2]))},
      {slices, CALL(x[0].index_copy_(1, x[1], x[2])), CALL(index_copy(x[0], 1, x[1], x[2]))},
      {slices, CALL(x[0].index_put_({Slice(), x[1] - 4}, x[2])), CALL(index_copy(x[0], 1, x[1], x[2]))},
      {elements, CALL(x[0].scatter_(1, x[1], x[2])), CALL(scatter(x[0], 1, x[1], x[2]))},
      {elements, CALL(x[0].scatter_add_(1, x[1], x[2])), CALL(scatter_add(x[0], 1, x[1], x[2]))},
      {entries, CALL(x[0].sub_(sparse(x), 2)), CALL(x[0] - 2 * sparse(x).to_dense())},
      {{any({2, 3, 5})}, CALL(x[0].tril_(1)), CALL(tril(x[0], 1))},
      {{any({2, 3, 5})}, CALL(x[0].triu_(1)), CALL(triu(x[0], 1))}};
  for (const auto& entry : cases) {
    INFO("case ", &entry - cases);
    const Tensors inputs = arrange(draw(std::get<0>(entry), kFloat64), Layout::kContiguous, tested_device());
    for (const Layout layout : {Layout::kContiguous, Layout::kReversed, Layout::kStepped, Layout::kPadded}) {
      const Call in_place = [&](Tensors x) {
        x[0] = arrange({x[0]}, layout, x[0].device())[0];
        std::get<1>(entry)(x);
        return x[0];
      };
      check_close(in_place(inputs), std::get<2>(entry)(inputs), 1e-12, 1e-12);
      check_close(in_place(converted(inputs, kFloat32)), std::get<2>(entry)(inputs), 1e-5, 1e-5);
      if (layout != Layout::kReversed) continue;
      CHECK(gradient_mismatch(in_place, inputs) == "");
      CHECK(second_derivative_mismatch(in_place, inputs) == "");
    }
  }
}

TEST_CASE("the triangles of large matrices are right at every diagonal") {
  const Tensor heights = arange(270) - arange(300).unsqueeze(1);
  for (const int64_t diagonal : {INT64_MIN, -299L, -130L, 0L, 5L, 200L, 269L, INT64_MAX}) {
    check_close(tril(ones({300, 270}, kBool), diagonal), heights <= diagonal, 0, 0);
    check_close(triu(ones({300, 270}, kBool), diagonal), heights >= diagonal, 0, 0);
  }
}

TEST_CASE("long sums by index do not drift") {
  constexpr int64_t kTerms = 100'000;
  const Tensor index = zeros(kTerms, kInt64).to(tested_device());
  for (const DType dtype : {kFloat32, kFloat16, kBFloat16}) {
    INFO(std::string(to_string(dtype)));
    const Tensor terms = full(kTerms, 0.3, index.options().dtype(dtype));
    const Tensor exact = (terms.narrow(0, 0, 1).to(kFloat64) * kTerms).to(dtype);
    const auto check_sum = [&](const Tensor& total) { check_close(total.flatten(), exact, 1e-6, 0); };
    check_sum(index_add(terms.new_zeros(1), 0, index, terms));
    check_sum(terms.new_zeros(1).scatter_add_(0, index, terms));
    if (dtype != kFloat32) continue;
    check_sum(sparse_coo_tensor(index.unsqueeze(0), terms, {1}).coalesce().values());
    const Tensor weight = terms.new_zeros({1, 1}).requires_grad_();
    embedding(weight, index).backward(terms.unsqueeze(1));
    check_sum(weight.grad());
  }
}

TEST_CASE("long sums of wide rows keep their columns and their rows apart") {
  const Tensor terms = arange(300, kFloat32).expand({200, 300});
  const Tensor sums = ones({70000, 1}).index_add_(0, arange(200).remainder(2) * 65536, ones({200, 1}));
  CHECK(sums[0].item<float>() == 101);
  CHECK(sums[65536].item<float>() == 101);
  check_close(ones({2, 300}).index_add_(0, (arange(200) < 50).to(kInt64), terms),
              1 + tensor({{150}, {50}}) * arange(300), 0, 0);
}

}  // namespace
}  // namespace wick::test
