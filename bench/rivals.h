// Other libraries' matrix products, as variants of gemm.
#pragma once

#include <string>
#include <vector>

#include "kernels/gemm/gemm.h"

namespace wick::kernels {
WICK_SIMD_DECLARE(void eigen_product(const Context& context, const GemmArgs& args); const char* eigen_version();)
}

namespace wick::bench {

// Adds Eigen, and OpenBLAS if it is installed, and gives a line about each. A `path` that is not empty is OpenBLAS's
// file, and must open.
std::vector<std::string> add_rivals(const std::string& path);

}  // namespace wick::bench
