// The variants of the products that skip zeros. Only the SIMD ones skip. On a GPU the dense product has the tensor
// cores, which scattered zeros cannot beat.
#include "kernels/elementwise/elementwise.h"
#include "kernels/sparse_gemm/variants.h"

namespace wick::kernels {
namespace {

GemmArgs dense_product(const SampledGemmArgs& args) {
  return {.m = args.m, .n = args.n, .k = args.k, .a = args.a, .b = args.b, .c = args.c};
}

void multiply_densely(const Context& context, const GemmArgs& args) { gemm(context, args); }

void sample_plainly(const Context& /*context*/, const SampledGemmArgs& args) {
  for (int64_t i = 0; i < args.m * args.n; ++i) args.c.set(i, reference::sampled_element(args, i));
}

[[maybe_unused]] bool in_float32(const SampledGemmArgs& args) {
  return gemm_in_float32(dense_product(args)) && fits_float32(args.pattern.dtype);
}

constexpr Variant<GemmArgs> kSparse[] = {
    WICK_GPU_VARIANT(kCuda, multiply_densely)        //
    WICK_SIMD_VARIANT(sparse_gemm, gemm_in_float32)  //
    {Backend::kEigen, multiply_densely},
    {Backend::kReference, reference::gemm},
};

constexpr Variant<SampledGemmArgs> kSampled[] = {
    WICK_GPU_VARIANT(kCuda, sample_dense_product)  //
    WICK_SIMD_VARIANT(sampled_gemm, in_float32)    //
    {Backend::kEigen, sample_dense_product},
    {Backend::kReference, sample_plainly},
};

}  // namespace

double reference::sampled_element(const SampledGemmArgs& args, int64_t index) {
  return args.pattern[index] == 0 ? 0 : args.scale * element(dense_product(args), index);
}

void sample_dense_product(const Context& context, const SampledGemmArgs& args) {
  gemm(context, dense_product(args));
  map::relu_backward(context, {.sizes = {args.m * args.n},
                               .compute = args.c.dtype == kFloat64 ? kFloat64 : kFloat32,
                               .operand_count = 3,
                               .operands = {{args.c, {1}}, {args.pattern, {1}}, {.real = args.scale}},
                               .out = args.c,
                               .out_strides = {1}});
}

constinit const Kernel<GemmArgs> sparse_gemm = {"sparse_gemm", kSparse};
constinit const Kernel<SampledGemmArgs> sampled_gemm = {"sampled_gemm", kSampled};

}  // namespace wick::kernels
