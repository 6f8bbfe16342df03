// A vector of running sums that do not drift, for terms that are too many for plain additions: see kernels/carry.h.
#pragma once

#include "kernels/simd/vec.h"

namespace wick::kernels::WICK_ISA {

// Kahan's summation: what one addition rounds away joins the next term.
struct Compensated {
  WICK_INLINE void operator+=(Vec term) {
    const Vec corrected = term - excess;
    const Vec total = sum + corrected;
    excess = keep(abs(total) < Vec(kInfinity), total - sum - corrected);
    sum = total;
  }

  Vec sum;
  Vec excess;
};

}  // namespace wick::kernels::WICK_ISA
