// The variants of the quantized kernels.
#include "kernels/quantized/variants.h"

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

namespace wick::kernels {
namespace {

#if WICK_HAS_AVX2
bool has_avx512_vnni(const QuantizedGemmArgs& /*args*/) {
#if WICK_AVX512_EMULATED
  return true;
#else
  return __builtin_cpu_supports("avx512vnni");
#endif
}

bool has_avx_vnni(const QuantizedGemmArgs& /*args*/) {
  // A virtual machine takes microseconds to answer.
  static const bool has = [] {
    unsigned eax = 0;
    unsigned other[3] = {};
    return __get_cpuid_count(7, 1, &eax, &other[0], &other[1], &other[2]) != 0 && (eax & bit_AVXVNNI) != 0;
  }();
  return has;
}
#elif WICK_HAS_NEON
bool has_dotprod(const QuantizedGemmArgs& /*args*/) {
#if defined(__ARM_FEATURE_DOTPROD)  // as in every build for a Mac
  return true;
#elif defined(__linux__)
  return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0;
#else
  return false;
#endif
}
#endif

// Widening writes and reads 8 bytes for each weight, which only a long product repays.
[[maybe_unused]] bool has_many_tokens(const QuantizedGemmArgs& args) { return args.product.m > 64; }

// AVX-512 without VNNI has nothing to gain over AVX2.
constexpr Variant<QuantizedGemmArgs> kProducts[] = {
    WICK_GPU_VARIANT(kCublas, cuda::quantized_gemm_widened, has_many_tokens)  //
    WICK_GPU_VARIANT(kCudaRegisters, cuda::quantized_gemm_panels)             //
    WICK_GPU_VARIANT(kCuda, cuda::quantized_gemm)                             //
#if WICK_HAS_AVX2
    {Backend::kAvx512, avx512::quantized_gemm_dot, has_avx512_vnni},
    {Backend::kAvx2, avx2::quantized_gemm_dot, has_avx_vnni, "vnni"},
    {Backend::kAvx2, avx2::quantized_gemm},
#elif WICK_HAS_NEON
    {Backend::kNeon, neon::quantized_gemm_dot, has_dotprod, "dotprod"},
    {Backend::kNeon, neon::quantized_gemm},
#endif
    {Backend::kReference, reference::quantized_gemm},
};

constexpr Variant<DequantizeArgs> kDequantizers[] = {
    WICK_GPU_VARIANT(kCuda, cuda::dequantize)  //
    WICK_SIMD_VARIANT(dequantize)              //
    {Backend::kReference, reference::dequantize},
};

}  // namespace

constinit const Kernel<QuantizedGemmArgs> quantized_gemm = {"quantized_gemm", kProducts};
constinit const Kernel<DequantizeArgs> dequantize = {"dequantize", kDequantizers};

int64_t panel_bytes(Quantization format, int64_t columns) {
  return with_format(format, [=]<class F>(F) { return columns / F::kValues * PanelBlock<F>::kBytes; });
}

}  // namespace wick::kernels
