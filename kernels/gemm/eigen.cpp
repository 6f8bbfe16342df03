// The matrix product for CPUs with no tuned kernel: each task converts its blocks and has Eigen multiply them.
#define EIGEN_DONT_PARALLELIZE
#include <Eigen/Core>
#include <algorithm>
#include <type_traits>

#include "kernels/carry.h"
#include "kernels/gemm/element_type.h"
#include "kernels/gemm/variants.h"

namespace wick::kernels::eigen {
namespace {

// Blocks are square and the same for any number of threads, and so are the bits.
constexpr int64_t kSide = 192;
constexpr int64_t kBlock = kSide * kSide;

// Copies a block into rows of kSide elements.
template <class T>
void read_block(const Matrix& from, int64_t rows, int64_t columns, T* to) {
  with_element_type(from.values.dtype, [&]<class Element>(Element /*type*/) {
    for (int64_t i = 0; i < rows; ++i) {
      const Element* row = static_cast<const Element*>(from.values.data) + i * from.row_stride;
      for (int64_t j = 0; j < columns; ++j) to[i * kSide + j] = static_cast<T>(row[j * from.column_stride]);
    }
  });
}

// Lends Eigen our scratch memory for its packing, because a task must not allocate.
template <class T>
struct Blocking : Eigen::internal::level3_blocking<T, T> {
  explicit Blocking(T* memory) {
    this->m_blockA = memory;
    this->m_blockB = memory + kBlock;
    this->m_mc = this->m_nc = this->m_kc = kSide;
  }
};

// sums += a b, through the routine behind Eigen's operator*, which alone compiles in a fraction of the time.
template <class T>
void add_product(int64_t rows, int64_t columns, int64_t depth, const T* a, const T* b, T* sums, T* packing) {
  using Product = Eigen::internal::general_matrix_matrix_product<Eigen::Index, T, Eigen::RowMajor, false, T,
                                                                 Eigen::RowMajor, false, Eigen::RowMajor, 1>;
  Blocking<T> blocking(packing);
  Product::run(rows, columns, depth, a, kSide, b, kSide, sums, 1, kSide, T{1}, blocking);
}

template <class T>
void finish_row(const GemmArgs& args, T* sums, int64_t index, int64_t count) {
  if (args.activation != Activation::kNone || args.dropout || args.residual) {
    for (int64_t j = 0; j < count; ++j) sums[j] = static_cast<T>(reference::epilogue(args, index + j, sums[j]));
  }
  with_element_type(args.c.dtype, [&]<class Element>(Element /*type*/) {
    std::transform(sums, sums + count, static_cast<Element*>(args.c.data) + index,
                   [](T sum) { return static_cast<Element>(sum); });
  });
}

template <class T>
void run(const Context& context, const GemmArgs& args) {
  const int64_t row_blocks = ceil_div(args.m, kSide);
  const int64_t column_blocks = ceil_div(args.n, kSide);
  const Scratch<T> scratch(context, 5 * kBlock * context.workers());
  constexpr bool kCarries = std::is_same_v<T, float>;
  const int64_t room = kCarries ? Carry::room(ceil_div(args.k, kSide), kBlock) : 0;
  const Scratch<float> carried(context, room * context.workers());
  context.parallel_for(args.batch * row_blocks * column_blocks, [&](int64_t task, int worker) {
    T* a = scratch.data() + 5 * kBlock * worker;
    T* b = a + kBlock;
    T* sums = b + kBlock;
    const int64_t batch = task / column_blocks / row_blocks;
    const int64_t row = task / column_blocks % row_blocks * kSide;
    const int64_t column = task % column_blocks * kSide;
    const int64_t rows = std::min(kSide, args.m - row);
    const int64_t columns = std::min(kSide, args.n - column);

    const float zero = 0;
    read_block(args.bias ? Matrix{args.bias + column, 0, 1} : Matrix{{&zero}}, rows, columns, sums);
    Carry carry(reinterpret_cast<float*>(sums), rows, columns, kSide, carried.data() + room * worker);
    for (int64_t p = 0; p < args.k; p += kSide) {
      if (kCarries) carry.step();
      const int64_t depth = std::min(kSide, args.k - p);
      read_block(block(args.a, batch, row, p), rows, depth, a);
      read_block(block(args.b, batch, p, column), depth, columns, b);
      add_product(rows, columns, depth, a, b, sums, sums + kBlock);
    }
    carry.finish();
    for (int64_t i = 0; i < rows; ++i) {
      finish_row(args, sums + i * kSide, (batch * args.m + row + i) * args.n + column, columns);
    }
  });
}

}  // namespace

void gemm(const Context& context, const GemmArgs& args) {
  args.c.dtype == kFloat64 ? run<double>(context, args) : run<float>(context, args);
}

}  // namespace wick::kernels::eigen
