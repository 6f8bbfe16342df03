// The operators that LibTorch's tensors have beyond wick's. They stand beside Tensor, where lookup finds them.
#pragma once

#include "wick/ops/elementwise.h"

namespace wick {

/// Logic on bool tensors. They refuse integers, whose bits LibTorch would combine.
Tensor operator&(const Tensor& a, const Tensor& b);
Tensor operator|(const Tensor& a, const Tensor& b);
Tensor operator^(const Tensor& a, const Tensor& b);
Tensor operator~(const Tensor& a);
inline const Tensor& operator&=(const Tensor& a, const Tensor& b) { return a.copy_(a & b); }
inline const Tensor& operator|=(const Tensor& a, const Tensor& b) { return a.copy_(a | b); }
inline Tensor operator%(const Tensor& a, const Operand& b) { return a.remainder(b); }

}  // namespace wick
