// The variants of the matrix product.
#include "kernels/gemm/variants.h"

namespace wick::kernels {
namespace {

constexpr Variant<GemmArgs> kVariants[] = {{Backend::kReference, reference::gemm}};

}  // namespace

constinit const Kernel<GemmArgs> gemm = {"gemm", kVariants};

}  // namespace wick::kernels
