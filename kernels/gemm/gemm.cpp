// The variants of the matrix product.
#include "kernels/gemm/variants.h"

namespace wick::kernels {
namespace {

bool all_floating(const GemmArgs& args) {
  return is_floating_point(args.a.values.dtype) && is_floating_point(args.b.values.dtype) &&
         is_floating_point(args.c.dtype) && (!args.bias || is_floating_point(args.bias.dtype));
}

constexpr Variant<GemmArgs> kVariants[] = {
    WICK_GPU_VARIANT(kCudaRegisters, cuda::gemm_thin, cuda::gemm_is_thin, "thin")  //
    WICK_GPU_VARIANT(kCublas, cuda::gemm_cublas, cuda::gemm_suits_cublas)          //
    WICK_GPU_VARIANT(kCudaWgmma, cuda::gemm_wgmma, cuda::gemm_suits_wgmma)         //
    WICK_GPU_VARIANT(kCudaMma, cuda::gemm_mma, cuda::gemm_suits_mma)               //
    WICK_GPU_VARIANT(kCudaRegisters, cuda::gemm_registers, gemm_in_float32)        //
    WICK_GPU_VARIANT(kCudaShared, cuda::gemm_shared, gemm_in_float32)              //
    WICK_GPU_VARIANT(kCuda, cuda::gemm)                                            //
    WICK_SIMD_VARIANT(gemm, gemm_in_float32)                                       //
    {Backend::kEigen, eigen::gemm, all_floating},
    {Backend::kReference, reference::gemm},
};

}  // namespace

bool gemm_in_float32(const GemmArgs& args) {
  return fits_float32(args.a.values.dtype) && fits_float32(args.b.values.dtype) && fits_float32(args.c.dtype) &&
         (!args.bias || fits_float32(args.bias.dtype)) && (!args.residual || fits_float32(args.residual.dtype));
}

constinit const Kernel<GemmArgs> gemm = {"gemm", kVariants};

}  // namespace wick::kernels
