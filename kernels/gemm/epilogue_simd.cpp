// The parts of the epilogue that are too long or too rare to inline into the micro-kernel.
#include "kernels/gemm/epilogue_simd.h"

#include "kernels/gemm/variants.h"
#include "kernels/simd/math.h"

namespace wick::kernels::WICK_ISA {

void activate_vectors(Activation activation, float* values, int64_t count) {
  for (int64_t i = 0; i < count; i += kLanes) store(values + i, activate(activation, load(values + i)));
}

void finish_row(const GemmArgs& args, float* sums, int64_t index, int64_t count) {
  if (args.activation != Activation::kNone) activate_vectors(args.activation, sums, count);
  for_each_vector(count, [=, mask = args.dropout, residual = args.residual, c = args.c](int64_t j, int64_t lanes) {
    Vec sum = load(sums + j);
    if (mask) sum *= dropout_factors(mask, index + j);
    if (residual) sum += load(residual, index + j, lanes);
    store(c, index + j, sum, lanes);
  });
}

}  // namespace wick::kernels::WICK_ISA
