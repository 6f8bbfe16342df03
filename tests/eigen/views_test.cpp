// Views between tensors and Eigen: they share memory, agree on each element, and refuse what they cannot show.
#include "tests/support/check.h"
#include "wick/eigen.h"
#include "wick/wick.h"

namespace wick::test {
namespace {

using Eigen::MatrixXf;
using RowMatrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

Tensor counting(int64_t rows, int64_t columns) { return arange(rows * columns, kFloat32).view({rows, columns}); }

MatrixXf counting_matrix(int rows, int columns) {
  return MatrixXf::NullaryExpr(rows, columns, [](Eigen::Index i, Eigen::Index j) { return float(10 * i + j); });
}

// Each element of the two is at the same address.
template <class Dense>
void check_shared(const Tensor& values, const Dense& dense) {
  const Tensor matrix = values.dim() == 2 ? values : values.unsqueeze(dense.cols() == 1 ? 1 : 0);
  REQUIRE(matrix.sizes() == Shape{dense.rows(), dense.cols()});
  for (int64_t i = 0; i < dense.rows(); ++i) {
    for (int64_t j = 0; j < dense.cols(); ++j) {
      CHECK(matrix[i][j].data_ptr() == dense.data() + i * dense.rowStride() + j * dense.colStride());
      CHECK(matrix[i][j].item<float>() == dense(i, j));
    }
  }
}

}  // namespace

TEST_CASE("a tensor of any strides is a matrix of either order") {
  const Tensor x = counting(4, 6);
  for (const Tensor& view : {x, x.t(), x.slice(1, 1, 6, 2), x.narrow(0, 1, 2).t(), x.narrow(0, 2, 1), x.narrow(1, 2, 1),
                             x.narrow(0, 0, 0)}) {
    check_shared(view, to_eigen<MatrixXf>(view));
    check_shared(view, to_eigen<const RowMatrix>(view));
  }
  check_shared(x.select(1, 2), to_eigen<Eigen::VectorXf>(x.select(1, 2)));
  check_shared(x.select(1, 2), to_eigen<Eigen::RowVector4f>(x.select(1, 2)));
  check_shared(x, to_eigen<Eigen::Array<float, 4, 6>>(x));
}

TEST_CASE("Eigen's stride types are checked against the tensor") {
  const Tensor x = counting(4, 6);
  const Tensor block = x.narrow(1, 1, 3);
  check_shared(x, to_eigen<RowMatrix, Eigen::Stride<0, 0>>(x));
  check_shared(block, to_eigen<RowMatrix, Eigen::OuterStride<>>(block));
  check_shared(block.t(), to_eigen<MatrixXf, Eigen::OuterStride<>>(block.t()));
  check_shared(x.select(1, 0), to_eigen<Eigen::VectorXf, Eigen::InnerStride<>>(x.select(1, 0)));
  check_shared(x[1].unsqueeze(1), to_eigen<RowMatrix, Eigen::OuterStride<>>(x[1].unsqueeze(1)));
  check_throws([&] { to_eigen<MatrixXf, Eigen::OuterStride<>>(x); },
               "the strides [6, 1] do not fit this stride type in column-major order");
  check_throws([&] { to_eigen<RowMatrix, Eigen::Stride<0, 0>>(block); }, "in row-major order");
}

TEST_CASE("writes through a view reach the tensor, and assigning a view copies values") {
  const Tensor a = counting(2, 3);
  const Tensor product = zeros({2, 2});
  to_eigen<MatrixXf>(product) = to_eigen<const MatrixXf>(a).lazyProduct(to_eigen<const MatrixXf>(a.t()));
  check_close(product, tensor({{5, 14}, {14, 50}}));

  const Tensor b = zeros({2, 3});
  auto view = to_eigen<MatrixXf>(b);
  view = to_eigen<MatrixXf>(a);
  view(0, 0) = -1;
  check_close(b, tensor({{-1, 1, 2}, {3, 4, 5}}));
  CHECK(a[0][0].item<float>() == 0);
  CHECK(view.tensor().data_ptr() == b.data_ptr());

  const auto packed = to_eigen<RowMatrix, Eigen::OuterStride<>>(b);
  CHECK(Eigen::Ref<const RowMatrix>(packed).data() == b.data_ptr());
}

TEST_CASE("a view keeps its tensor's memory alive") {
  const int64_t before = memory_stats().allocated;
  {
    const auto view = to_eigen<const MatrixXf>(counting(30, 30));
    CHECK(memory_stats().allocated >= before + 3600);
    const Tensor other = zeros({30, 30});
    CHECK(view(29, 29) == 899);
  }
  CHECK(memory_stats().allocated == before);
  const Tensor again = from_eigen(to_eigen<MatrixXf>(counting(30, 30)));
  CHECK(memory_stats().allocated >= before + 3600);
  check_close(again, counting(30, 30));
}

TEST_CASE("to_eigen says what does not fit") {
  const Tensor x = counting(2, 3);
  check_throws([] { to_eigen<MatrixXf>({}); }, "to_eigen: the tensor is undefined");
  check_throws([&] { to_eigen<MatrixXf>(x.to(kFloat64)); }, "the tensor is float64, but the type holds float32");
  check_throws([&] { to_eigen<MatrixXf>(x[0]); }, "a matrix has two dimensions, not [3]");
  check_throws([&] { to_eigen<Eigen::VectorXf>(x); }, "a vector has one dimension, not [2, 3]");
  check_throws([&] { to_eigen<Eigen::Array<float, 4, 6>>(x); }, "the tensor is [2, 3], but the type is [4, 6]");
  check_throws([&] { to_eigen<const MatrixXf>(x[0].expand({2, 3})); }, "repeats its elements");
  check_throws([&] { to_eigen<MatrixXf>(x.to_sparse()); }, "sparse");
  x.requires_grad_();
  check_throws([&] { to_eigen<MatrixXf>(x); }, "requires a gradient");
  CHECK(to_eigen<const MatrixXf>(x)(1, 2) == 5);
}

TEST_CASE("matrices, blocks and maps become tensors over the same memory") {
  MatrixXf m = counting_matrix(4, 5);
  RowMatrix r = m;
  const auto check = [](auto&& dense) { check_shared(from_eigen(dense), dense); };
  check(m);
  check(r);
  check(m.block(1, 2, 3, 2));
  check(r.bottomRows(2).transpose());
  check(m.row(2));
  check(m.col(1));
  check(r.col(3));
  check(m.diagonal());
  check(m.array());
  check(m.block(0, 0, 0, 3));
  check(Eigen::Ref<MatrixXf>(m.rightCols(2)));
  check(Eigen::Map<MatrixXf, 0, AnyEigenStride>(m.data(), 2, 2, {8, 2}));
  CHECK(from_eigen(m.row(2)).sizes() == Shape{5});

  from_eigen(m.block(1, 1, 2, 2)).mul_(-1);
  CHECK(m(2, 2) == -22);
  CHECK(m(3, 3) == 33);

  const MatrixXf& fixed = m;
  check_shared(from_const_eigen(fixed), fixed);
  check_shared(from_const_eigen(fixed.topRows(2)), fixed.topRows(2));
  check_throws([&] { from_eigen(Eigen::Map<MatrixXf, 0, AnyEigenStride>(&m(3, 0), 2, 2, {4, -1})); }, "negative");
}

TEST_CASE("a temporary matrix moves into its tensor") {
  MatrixXf m = counting_matrix(2, 2);
  const void* memory = m.data();
  const Tensor row = from_eigen(std::move(m))[1];
  const MatrixXf other = MatrixXf::Zero(2, 2);
  CHECK(row.data_ptr() == static_cast<const float*>(memory) + 1);
  check_close(row, tensor({10, 11}));
  check_close(from_eigen((Eigen::Vector3d(1, 2, 3) * 2).eval()), tensor({2, 4, 6}));
  CHECK(from_eigen(MatrixXf()).sizes() == Shape{0, 0});
}

TEST_CASE("Eigen's 16-bit floats and integers keep their values") {
  const Tensor x = tensor({1.5, -2.0});
  CHECK(float(to_eigen<Eigen::VectorX<Eigen::half>>(x.to(kFloat16))(0)) == 1.5F);
  CHECK(float(to_eigen<Eigen::VectorX<Eigen::bfloat16>>(x.to(kBFloat16))(1)) == -2);
  const Tensor whole = from_eigen(Eigen::Vector2i(7, -8));
  CHECK(whole.dtype() == kInt32);
  check_close(whole, tensor({7, -8}));
}

TEST_CASE("an optimizer trains the weights inside a column-major matrix") {
  MatrixXf weights = MatrixXf::Zero(2, 3);
  const Tensor parameter = from_eigen(weights).requires_grad_();
  const MatrixXf goal = counting_matrix(2, 3);
  optim::SGD optimizer({parameter}, {.lr = 0.25});
  square(parameter - from_const_eigen(goal)).sum().backward();
  optimizer.step();
  CHECK(weights == goal / 2);
}

}  // namespace wick::test
