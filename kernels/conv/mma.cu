// The implicit-GEMM convolution on tensor cores.
#include "kernels/conv/cuda_problem.h"
#include "kernels/cuda/mma_product.h"

namespace wick::kernels::cuda {

// A chunk must not cross from one pixel or tap to the next.
bool conv_suits_mma(const ConvArgs& args) {
  const DType dtype = args.result.dtype;
  const auto suits = [&](Input array) { return !array || (array.dtype == dtype && is_aligned(array, 16)); };
  return element_size(dtype) == 2 && suits(args.x) && suits(args.y) && suits(args.weight) &&
         args.shape.in_channels % kChunk == 0 && args.shape.out_channels % kChunk == 0;
}

template <ConvResult Result>
void conv_mma(const Context& context, const ConvArgs& args) {
  using Problem = ConvProblem<Result>;
  const DType dtype = args.result.dtype;
  if (!has_tensor_cores(dtype)) return kernel_for(Result).run_after(Backend::kCudaMma, context, args);
  const ReorderedWeight reordered(context, args);
  mma_product<Problem::kAAlongK, Problem::kBAlongK>(context, Problem(reordered.args, args.shape), dtype);
}

WICK_INSTANTIATE_CONV(conv_mma);

}  // namespace wick::kernels::cuda
