// Eigen's product at its best: compiled for the instruction set, on the arrays in place, and on every thread.
#define WICK_JOIN(a, b) a##b
#define WICK_EIGEN_FOR(set) WICK_JOIN(EigenFor_, set)
#define Eigen WICK_EIGEN_FOR(WICK_ISA)  // or the linker would mix up the templates of different instruction sets
#define EIGEN_DONT_PARALLELIZE
#include <Eigen/Core>

#include "bench/rivals.h"

#define WICK_QUOTE(text) #text
#define WICK_DOTTED(a, b, c) WICK_QUOTE(a) "." WICK_QUOTE(b) "." WICK_QUOTE(c)

namespace wick::kernels::WICK_ISA {
namespace {

template <int Order>
using Floats = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Order>;

template <int Order>
auto view(const Matrix& matrix, int64_t row, int64_t column, int64_t rows, int64_t columns) {
  const float* first =
      static_cast<const float*>(matrix.values.data) + row * matrix.row_stride + column * matrix.column_stride;
  const int64_t stride = Order == Eigen::RowMajor ? matrix.row_stride : matrix.column_stride;
  return Eigen::Map<const Floats<Order>, 0, Eigen::OuterStride<>>(first, rows, columns, Eigen::OuterStride<>(stride));
}

template <int OrderA, int OrderB>
void multiply(const GemmArgs& args, int64_t row, int64_t column, int64_t rows, int64_t columns) {
  Eigen::Map<Floats<Eigen::RowMajor>, 0, Eigen::OuterStride<>> c(
      static_cast<float*>(args.c.data) + row * args.n + column, rows, columns, Eigen::OuterStride<>(args.n));
  if (args.bias) {
    c.rowwise() = Eigen::Map<const Eigen::RowVectorXf>(static_cast<const float*>(args.bias.data) + column, columns);
  } else {
    c.setZero();
  }
  c.noalias() += view<OrderA>(args.a, row, 0, rows, args.k) * view<OrderB>(args.b, 0, column, args.k, columns);
}

}  // namespace

// Eigen's own threads need OpenMP. Like them, these share out the longer side of c, and leave small products to one.
void eigen_product(const Context& context, const GemmArgs& args) {
  const int64_t threads = smaller(context.workers(), larger(args.m * args.n * args.k / 50'000, 1));
  const bool by_rows = args.m > args.n;
  const int64_t side = larger(args.m, args.n);
  context.parallel_ranges(side, ceil_div(side, threads), [&](int64_t begin, int64_t end) {
    const auto part = args.a.column_stride != 1   ? multiply<Eigen::ColMajor, Eigen::RowMajor>
                      : args.b.column_stride == 1 ? multiply<Eigen::RowMajor, Eigen::RowMajor>
                                                  : multiply<Eigen::RowMajor, Eigen::ColMajor>;
    by_rows ? part(args, begin, 0, end - begin, args.n) : part(args, 0, begin, args.m, end - begin);
  });
}

const char* eigen_version() { return WICK_DOTTED(EIGEN_WORLD_VERSION, EIGEN_MAJOR_VERSION, EIGEN_MINOR_VERSION); }

}  // namespace wick::kernels::WICK_ISA
