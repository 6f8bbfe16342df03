// The epilogue of a packed layer, for sums that are in memory.
#include "kernels/packed/epilogue_simd.h"

#include "kernels/packed/variants.h"
#include "kernels/simd/math.h"

namespace wick::kernels::WICK_ISA::packed {

[[gnu::flatten]] void finish_rows(const PackedEpilogue& e, float* y, const float* residual, int64_t stride,
                                  int64_t rows, int64_t count) {
  const float* before = e.residual_first ? residual : nullptr;
  const float* after = e.residual_first ? nullptr : residual;
  const Vec scale(e.scale);
  const Vec shift(e.shift);
  with_activation<Vec>(e, [=](auto function) {
    for (int64_t start = 0; start < rows * stride; start += stride) {
      for_each_vector(count, [=](int64_t j, int64_t lanes) {
        Vec sum = load_some(y + start + j, lanes);
        if (before != nullptr) sum += load_some(before + start + j, lanes);
        sum = fma(function(sum), scale, shift);
        if (after != nullptr) sum += load_some(after + start + j, lanes);
        store_some(y + start + j, sum, lanes);
      });
    }
  });
}

}  // namespace wick::kernels::WICK_ISA::packed
