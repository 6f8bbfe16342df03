// Tensors: construction, dtypes, layouts and the errors that bad arguments get.
#include <sys/mman.h>

#include <bit>
#include <cmath>
#include <numeric>
#include <random>

#include "tests/support/check.h"
#include "wick/ops.h"
#include "wick/system.h"

namespace wick {
namespace {

using test::check_close;
using test::check_throws;

TEST_CASE("a nested list gives its shape, its values and the usual dtype") {
  const Tensor x = tensor({{1, -1}, {2, -2}, {3, -3}});
  CHECK((x.sizes() == Shape{3, 2}));
  CHECK(x.dtype() == kInt64);
  CHECK(x.to_vector<int64_t>() == std::vector<int64_t>{1, -1, 2, -2, 3, -3});
  CHECK(tensor({1, 2.5}).dtype() == kFloat32);
  CHECK(tensor({true, false}).dtype() == kBool);
  CHECK(tensor(3.0).dim() == 0);
  CHECK((tensor({{1}, {2}}).sizes() == Shape{2, 1}));
  check_throws([] { tensor({{1, 2}, {3}}); }, "the rows differ in shape: [2] and [1]");
}

TEST_CASE("int64 keeps all its bits through arithmetic, sums and copies") {
  const int64_t big = (int64_t{1} << 60) + 1;
  const Tensor x = full(3, big);
  CHECK((x + 2)[1].item<int64_t>() == big + 2);
  CHECK(sum(x).item<int64_t>() == 3 * big);
  CHECK(!equal(x, x - 1));
  CHECK(arange(big, big + 3).to_vector<int64_t>() == std::vector<int64_t>{big, big + 1, big + 2});
}

TEST_CASE("dtypes promote as in PyTorch") {
  const Tensor half = ones(2, kFloat16);
  CHECK((half * 2.5).dtype() == kFloat16);
  CHECK((half * ones({}, kFloat64)).dtype() == kFloat16);
  CHECK((half * ones(2)).dtype() == kFloat32);
  CHECK((half * ones(2, kBFloat16)).dtype() == kFloat32);
  CHECK((half * ones(2, kInt64)).dtype() == kFloat16);
  CHECK((ones(2, kInt32) * 2).dtype() == kInt32);
  CHECK((ones(2, kInt32) * 2.5).dtype() == kFloat32);
  CHECK((ones(2, kInt32) * ones({}, kFloat64)).dtype() == kFloat64);
  CHECK((ones(2, kBool) + 1).dtype() == kInt64);
  CHECK((full(1, 0.1) == 0.1).item<bool>());
  CHECK((full(1, 0.1, kFloat16) == 0.1).item<bool>());
  check_throws([] { ones(2, kInt64).mul_(0.5); }, "a float32 result cannot be stored in a int64 tensor");
  check_throws([] { full(2, 300, kUInt8); }, "300 does not fit in uint8");
}

TEST_CASE("every 16-bit float survives float32, and ties round to even, in every variant") {
  std::vector<uint16_t> bits(1 << 16);
  std::iota(bits.begin(), bits.end(), 0);
  for (const std::string& variant : kernel_variants()) {
    set_kernel_variant(variant);
    for (const auto& [dtype, first, end] : {std::tuple(kFloat16, 0, 0x7c00), std::tuple(kBFloat16, 0x1000, 0x7f00)}) {
      const Tensor exact = from_blob(bits.data(), 1 << 16, dtype).slice(0, first, end);
      const Tensor wide = exact.to(kFloat32);
      CHECK(equal(wide.to(dtype), exact));
      // Halfway from each even pattern to the next one rounds down, and from each odd one up.
      const Tensor halfway = ((wide.slice(0, 0, -1) + wide.slice(0, 1)) / 2).to(dtype);
      CHECK(equal(halfway.slice(0, 0, {}, 2), exact.slice(0, 0, {}, 2)));
      CHECK(equal(halfway.slice(0, 1, {}, 2), exact.slice(0, 2, {}, 2)));
    }
    check_close(tensor({65519.0, 65520.0, -1e9, 0x1p-24, 0x1p-25, 0x1.8p-25, NAN}).to(kFloat16),
                tensor({65504.0, INFINITY, -INFINITY, 0x1p-24, 0.0, 0x1p-24, NAN}), 0, 0);
    CHECK(std::isnan(tensor(std::bit_cast<float>(0x7fffffffU)).to(kBFloat16).item<float>()));
  }
  set_kernel_variant("");
}

TEST_CASE("elementary functions are accurate over their whole range") {
  const Tensor x = arange(-86.0, 88.0, 0.0137);
  check_close(exp(x), exp(x.to(kFloat64)), 4e-7, 0);
  check_close(log(exp(x)), log(exp(x).to(kFloat64)), 4e-7, 0);
  check_close(tanh(x / 20), tanh((x / 20).to(kFloat64)), 1e-6, 0);
  check_close(gelu(x / 8), gelu((x / 8).to(kFloat64)), 1e-6, 1e-6);
  check_close(exp(tensor({-INFINITY, -200.0, 89.0, INFINITY, NAN})), tensor({0.0, 0.0, INFINITY, INFINITY, NAN}));
  check_close(log(tensor({-1.0, 0.0, 1.0, INFINITY, NAN})), tensor({NAN, -INFINITY, 0.0, INFINITY, NAN}));
  check_close(tanh(tensor({-INFINITY, 100.0, NAN})), tensor({-1.0, 1.0, NAN}));
}

TEST_CASE("reshape keeps the order of the elements, whatever the strides") {
  std::mt19937 random(1);
  int views = 0;
  for (int trial = 0; trial < 300; ++trial) {
    Shape order{0, 1, 2, 3};
    if (random() % 2 == 0) std::shuffle(order.begin(), order.end(), random);
    Tensor x = arange(48).view({2, 1, 4, 6}).permute(order);
    if (random() % 2 == 0) x = x.slice(random() % 4, 0, {}, 2);
    if (random() % 4 == 0) x = x.unsqueeze(0).expand({3, -1, -1, -1, -1});
    Shape shape;
    int64_t left = x.numel();
    for (int d = 0; d < 4; ++d) {
      const int64_t size = std::gcd<int64_t>(left, 1 + random() % 6);
      shape.push_back(size);
      left /= size;
    }
    shape.insert(random() % 5, -1);
    const Tensor y = x.reshape(shape);
    CHECK(y.to_vector<int64_t>() == x.to_vector<int64_t>());
    if (x.is_contiguous()) CHECK(y.data_ptr() == x.data_ptr());
    if (!x.is_contiguous() && y.data_ptr() == x.data_ptr()) ++views;
  }
  CHECK(views > 10);
}

TEST_CASE("an in-place operand that overlaps the destination is read as it was") {
  const Tensor x = tensor({{1.0, 2.0}, {3.0, 4.0}});
  check_close(x.add_(x.t()), tensor({{2, 5}, {5, 8}}));
  const Tensor row = arange(5000.0);
  row.slice(0, 1).copy_(row.slice(0, 0, -1));
  check_close(row.slice(0, 1), arange(4999.0));
  const Tensor matrix = tensor({{2.0, 4.0}, {6.0, 8.0}});
  check_close(matrix.div_(matrix[0]), tensor({{1, 1}, {3, 2}}));
  check_throws([] { ones(1).expand(3).add_(1); }, "cannot write to an expanded tensor");
}

TEST_CASE("from_blob shares the caller's memory and calls the deleter once, at the end") {
  std::vector<float> values{1, 2, 3, 4};
  int deleted = 0;
  Tensor row = from_blob(values.data(), {2, 2}, [&](void* /*data*/) { ++deleted; })[1];
  row.mul_(10);
  CHECK(values == std::vector<float>{1, 2, 30, 40});
  CHECK(deleted == 0);
  row = {};
  CHECK(deleted == 1);
  check_throws([&] { from_blob(reinterpret_cast<char*>(values.data()) + 1, 2); }, "not aligned for float32");
}

TEST_CASE("from_blob takes strides, even such that rows overlap") {
  std::vector<float> values{1, 2, 3, 4, 5};
  int deleted = 0;
  check_close(from_blob(values.data(), {2, 2}, {1, 3}, [&](void* /*data*/) { ++deleted; }), tensor({{1, 4}, {2, 5}}));
  CHECK(deleted == 1);
  const Tensor windows = from_blob(values.data(), {3, 3}, {1, 1});
  check_close(matmul(windows, tensor({{1.0, 0.0}, {10.0, 0.0}, {100.0, 1.0}})), tensor({{321, 3}, {432, 4}, {543, 5}}));
  check_throws([&] { from_blob(values.data(), {2, 2}, Shape{1}); }, "the strides [1] do not match the sizes [2, 2]");
  check_throws([&] { from_blob(values.data(), {2, 2}, {-1, 1}); }, "a stride is negative");
  check_throws([&] { from_blob(values.data(), {2, 2}, {INT64_MAX / 4, 1}); }, "too large");
}

TEST_CASE("offsets beyond 32 bits reach the right element") {
  const int64_t count = (int64_t{1} << 31) + 8;
  const Tensor bytes = empty(count, kUInt8);  // only the pages that are touched become real
  bytes[0].fill_(3);
  bytes[-1].fill_(7);
  CHECK(bytes.data_ptr<uint8_t>()[count - 1] == 7);
  CHECK(bytes.slice(0, 0, {}, count - 1).clone().to_vector<int64_t>() == std::vector<int64_t>{3, 7});
}

TEST_CASE("a batched product reads beyond 32 bits, and an output that large can be refused") {
  const int64_t far = (int64_t{1} << 31) + 8;
  const size_t bytes = (far + 4) * sizeof(uint16_t);
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  REQUIRE(pages != MAP_FAILED);
  const Tensor a = from_blob(
      pages, {2, 2, 2}, {far, 2, 1}, [bytes](void* data) { munmap(data, bytes); }, kFloat16);
  a.copy_(arange(8.0).view({2, 2, 2}));
  CHECK(static_cast<const uint16_t*>(pages)[far] == 0x4400);  // 4
  for (const std::string& variant : kernel_variants()) {
    set_kernel_variant(variant);
    check_close(matmul(a, a), tensor({{{2, 3}, {6, 11}}, {{46, 55}, {66, 79}}}), 0, 0);
  }
  set_kernel_variant("");

  // Counted in 32 bits, the output would have 16 elements, and fit.
  const Tensor columns = ones({1, 4, 1}).expand({(1 << 28) + 1, 4, 1});
  set_memory_limit(int64_t{1} << 30);
  CHECK_THROWS_AS(matmul(columns, columns.transpose(1, 2)), OutOfMemory);
  set_memory_limit(0);
}

TEST_CASE("bad arguments get errors that name the op and the values") {
  check_throws([] { matmul(ones({4, 8}), ones({7, 2})); }, "matmul: inner sizes differ: [4, 8] and [7, 2]");
  check_throws([] { ones({2, 3}) + ones(4); }, "add: the shapes do not broadcast: [2, 3] and [4]");
  check_throws([] { ones({2, 3}).t().view(6); }, "use reshape()");
  check_throws([] { ones(6).view({4, -1}); }, "[6] and [4, -1]");
  check_throws([] { ones(3)[3]; }, "select: index 3 is out of range");
  check_throws([] { ones(3).sum(1); }, "sum: dimension 1 is out of range for 1 dimensions");
  check_throws([] { ones(3).item(); }, "expected one element");
  check_throws([] { ones(3).data_ptr<double>(); }, "asked for float64 but the tensor holds float32");
  check_throws([] { relu(Tensor()); }, "relu: a tensor is undefined");
  check_throws([] { empty({2, -1}); }, "a size is negative");
  check_throws([] { empty({int64_t{1} << 40, int64_t{1} << 40}); }, "too many elements");
  check_throws([] { empty({1, 1, 1, 1, 1, 1, 1, 1, 1}); }, "at most 8 dimensions");
  check_throws([] { embedding(ones({3, 2}), tensor({3})); }, "embedding: index 3 is out of range for size 3");
  CHECK_THROWS_AS(empty(int64_t{1} << 55, kUInt8), OutOfMemory);
}

TEST_CASE("a missing device is an error, never a fall-back") {
  CHECK(Device("cuda:1") == Device(kCUDA, 1));
  CHECK(Device("cpu").str() == "cpu");
  check_throws([] { Device("gpu").str(); }, "expected cpu, cuda or cuda:N, got 'gpu'");
  check_throws([] { Device("cuda:x").str(); }, "got 'cuda:x'");
  check_throws([] { ones(2).to(kCUDA); }, "cuda:0: this build of wick has no CUDA back end");
}

TEST_CASE("assigning to a temporary view writes to the data, and to a named handle does not") {
  const Tensor x = zeros({2, 2});
  x[0] = tensor({1.0, 2.0});
  x[1][1] = 5;
  Tensor row = x[0];
  row = ones(2);
  check_close(x, tensor({{1, 2}, {0, 5}}));

  const Tensor w = ones(2).requires_grad_();
  x[1] = 3 * w;
  sum(x).backward();
  check_close(w.grad(), tensor({3, 3}));
}

TEST_CASE("to() does not drop a request for a gradient in silence") {
  check_throws([] { ones(2).to(TensorOptions(kFloat64).requires_grad(true)); }, "call requires_grad_()");
}

}  // namespace
}  // namespace wick
