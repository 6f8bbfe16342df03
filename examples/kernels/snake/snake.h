// The contract of a new kernel: the snake activation, x + sin(x)^2, of Ziyin, Hartwig and Ueda (2020).
#pragma once

#include <cmath>

#include "kernels/kernel.h"

namespace wick::kernels {

struct SnakeArgs {
  int64_t count = 0;
  Input x;
  Output y;
};

extern const Kernel<SnakeArgs> snake;

// T is a double, a Vec, or a GPU's float.
template <class T>
WICK_INLINE T snake_of(T x) {
  using std::sin;
  const T sine = sin(x);
  return x + sine * sine;
}

WICK_SIMD_DECLARE(void snake(const Context& context, const SnakeArgs& args);)

namespace cuda {
void snake(const Context& context, const SnakeArgs& args);
}  // namespace cuda

}  // namespace wick::kernels
