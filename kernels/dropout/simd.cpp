// SIMD dropout.
#include "kernels/dropout/dropout.h"
#include "kernels/dropout/mask_simd.h"

namespace wick::kernels::WICK_ISA {

void dropout(const Context& context, const DropoutArgs& args) {
  context.parallel_ranges(args.count, kTaskElements, [&](int64_t begin, int64_t end) {
    const Input in = args.in + begin;
    const Output out = args.out + begin;
    for_each_vector(end - begin, [=, mask = args.mask](int64_t i, int64_t n) {
      store(out, i, load(in, i, n) * dropout_factors(mask, begin + i), n);
    });
  });
}

}  // namespace wick::kernels::WICK_ISA
