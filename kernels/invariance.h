// For how many tokens the kernels promise the bits that each would get alone.
#pragma once

#include <cstdint>

namespace wick::kernels {

// In the SIMD variants, a row gets the same bits alone and among so many: in a product with a weight [out, in], and in
// causal attention after cached keys. Norms, rotary positions, elementwise kernels and the integer product have no
// limit.
inline constexpr int64_t kInvariantRows = 8;

}  // namespace wick::kernels
