// Tensors as text. The expected strings are PyTorch's, but for its "torch." prefixes and its names for ops.
#include <cmath>
#include <sstream>

#include "tests/support/check.h"
#include "wick/ops.h"

namespace wick::test {
namespace {

TEST_CASE("all values of a tensor print in one notation and one width") {
  std::ostringstream text;
  text << tensor({{1.5, 2.0}, {3.0, -4.0}});
  CHECK(text.str() == "tensor([[ 1.5000,  2.0000],\n        [ 3.0000, -4.0000]])");
  CHECK(to_string(tensor({1e-6, 1.0})) == "tensor([1.0000e-06, 1.0000e+00])");
  CHECK(to_string(tensor({true, false})) == "tensor([ True, False])");
}

TEST_CASE("long rows wrap, and large tensors are shortened") {
  CHECK(to_string(arange(30.0)) ==
        "tensor([ 0.,  1.,  2.,  3.,  4.,  5.,  6.,  7.,  8.,  9., 10., 11., 12., 13.,\n"
        "        14., 15., 16., 17., 18., 19., 20., 21., 22., 23., 24., 25., 26., 27.,\n"
        "        28., 29.])");
  CHECK(to_string(arange(2000)) == "tensor([   0,    1,    2,  ..., 1997, 1998, 1999])");
}

TEST_CASE("the text says what the values do not") {
  const Tensor x = tensor({1.0, double{NAN}, 20.0}, kFloat64).requires_grad_();
  CHECK(to_string(x) == "tensor([ 1., nan, 20.], dtype=float64, requires_grad=True)");
  CHECK(to_string(x[0] * 2) == "tensor(2., dtype=float64, grad_fn=<mul>)");
  CHECK(to_string(zeros({0, 3}, kInt64)) == "tensor([], size=(0, 3), dtype=int64)");
  CHECK(to_string(tensor({{0.0, 1.5}, {2.0, 0.0}}).to_sparse()) ==
        "tensor(indices=tensor([[0, 1],\n                       [1, 0]]),\n"
        "       values=tensor([1.5000, 2.0000]),\n       size=(2, 2), nnz=2, layout=sparse_coo)");
}

}  // namespace
}  // namespace wick::test
