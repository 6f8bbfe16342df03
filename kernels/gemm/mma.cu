// The matrix product on tensor cores.
#include "kernels/cuda/mma_product.h"
#include "kernels/gemm/cuda_problem.h"

namespace wick::kernels::cuda {
namespace {

bool is_in_chunks(const Matrix& matrix, bool along_rows) {
  return is_aligned(matrix.values, 16) && matrix.batch_stride % kChunk == 0 &&
         (along_rows ? matrix.row_stride % kChunk == 0 : matrix.row_stride == 1 && matrix.column_stride % kChunk == 0);
}

}  // namespace

bool gemm_suits_mma(const GemmArgs& args) {
  const DType dtype = args.a.values.dtype;
  return element_size(dtype) == 2 && args.b.values.dtype == dtype && is_in_chunks(args.a, args.a.column_stride == 1) &&
         is_in_chunks(transposed(args.b), args.b.row_stride == 1);
}

void gemm_mma(const Context& context, const GemmArgs& args) {
  const DType dtype = args.a.values.dtype;
  if (!has_tensor_cores(dtype)) return kernels::gemm.run_after(Backend::kCudaMma, context, args);
  const GemmProblem problem(args);
  if (problem.a_along_k) {
    problem.b_along_k ? mma_product<true, true>(context, problem, dtype)
                      : mma_product<true, false>(context, problem, dtype);
  } else {
    problem.b_along_k ? mma_product<false, true>(context, problem, dtype)
                      : mma_product<false, false>(context, problem, dtype);
  }
}

}  // namespace wick::kernels::cuda
