// What the op table does not see of sparse tensors: their entries, their own gradients and their refusals.
#include "tests/support/check.h"
#include "wick/wick.h"

namespace wick::test {
namespace {

Tensor with_repeats() { return sparse_coo_tensor(tensor({{1, 0, 1}, {2, 1, 2}}), tensor({1.0, 2.0, 4.0}), {2, 3}); }

TEST_CASE("coalescing sorts the entries and sums those of one place") {
  const Tensor x = with_repeats();
  CHECK(x.nnz() == 3);
  CHECK_FALSE(x.is_coalesced());
  check_throws([&] { x.values(); }, "coalesce()");
  const Tensor merged = x.coalesce();
  CHECK(merged.is_coalesced());
  check_close(merged.indices(), tensor({{0, 1}, {1, 2}}));
  check_close(merged.values(), tensor({2, 5}));
}

TEST_CASE("a sparse tensor needs no memory for its zeros") {
  const int64_t size = int64_t{1} << 30;
  const Tensor x = sparse_coo_tensor(tensor({{size - 1}, {size - 2}}), tensor({3.0}), {size, size}).requires_grad_();
  const Tensor y = x - 3 * x;
  check_close(y.values(), tensor({-6}));
  sum(y.values()).backward();
  check_close(x.grad().coalesce().values(), tensor({-2}));
}

TEST_CASE("a sparse leaf collects a sparse gradient at its own places") {
  const Tensor x = with_repeats().requires_grad_();
  const Tensor dense = tensor({{1.0, 2.0}, {3.0, 4.0}, {5.0, 6.0}}).requires_grad_();
  for (int pass = 0; pass < 2; ++pass) sum(matmul(x, dense)).backward();
  REQUIRE(x.grad().is_sparse());
  check_close(x.grad().to_dense(), tensor({{0, 14, 0}, {0, 0, 22}}));
  check_close(dense.grad(), tensor({{0, 0}, {4, 4}, {10, 10}}));
}

TEST_CASE("a sparse tensor can be added to a dense one in place") {
  check_close(ones({2, 3}).sub_(with_repeats(), 2), tensor({{1, -3, 1}, {1, 1, -9}}));
}

TEST_CASE("changing the indices afterwards does not reach the sparse tensor") {
  const Tensor places = tensor({{1}, {2}});
  const Tensor x = sparse_coo_tensor(places, tensor({7.0}), {2, 3});
  places.fill_(1000);
  x.indices().fill_(1000);
  check_close(x.to_dense(), tensor({{0, 0, 0}, {0, 0, 7}}));
}

TEST_CASE("bad sparse tensors and ops that take none are clear errors") {
  check_throws([] { sparse_coo_tensor(tensor({{0}, {3}}), ones(1), {2, 3}); }, "index 3 is out of range");
  check_throws([] { sparse_coo_tensor(tensor({{0}, {1}}), ones(2), {2, 3}); }, "do not fit");
  check_throws([] { ones(2).coalesce(); }, "expected a sparse tensor");
  const Tensor x = with_repeats();
  check_throws([&] { x + 1; }, "to_dense()");
  check_throws([&] { x + ones(3); }, "do not broadcast");
  check_throws([&] { matmul(x, ones({2, 2})); }, "inner sizes differ");
  const std::function<void()> refused[] = {[&] { relu(x); },
                                           [&] { x.t(); },
                                           [&] { x.view(6); },
                                           [&] { x.squeeze(); },
                                           [&] { sum(x); },
                                           [&] { x.zero_(); },
                                           [&] { x.data_ptr(); },
                                           [&] { x.to_vector<float>(); },
                                           [&] { x* x; },
                                           [&] {
                                             cat({x, x});
                                           },
                                           [&] { x.index({0}); },
                                           [&] {
                                             matmul(ones({2, 2}), x);
                                           },
                                           [&] { x.strides(); },
                                           [&] { x.flatten(); },
                                           [&] {
                                             ones({2, 3}).copy_(x);
                                           }};
  for (const auto& call : refused) check_throws(call, "sparse");
}

TEST_CASE("sparse tensors with no entries add up") {
  const Tensor none = zeros({2, 3}).to_sparse();
  CHECK((none + none).nnz() == 0);
  check_close((none + none).to_dense(), zeros({2, 3}));
}

}  // namespace
}  // namespace wick::test
