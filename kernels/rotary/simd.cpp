// The rotary embedding in SIMD.
#include "kernels/rotary/rotary.h"
#include "kernels/simd/vec.h"

namespace wick::kernels::WICK_ISA {

void rotary(const Context& context, const RotaryArgs& args) {
  context.parallel_ranges(args.tokens * args.heads, rows_per_task(2 * args.half), [&](int64_t begin, int64_t end) {
    for (int64_t head = begin; head < end; ++head) {
      const int64_t angles = head / args.heads * args.half;
      const int64_t first = 2 * head * args.half;
      for_each_vector(args.half, [args, angles, first](int64_t i, int64_t n) {
        const Vec cos = load(args.cos, angles + i, n);
        const Vec sin = load(args.sin, angles + i, n) * Vec(args.backwards ? -1 : 1);
        const Vec a = load(args.x, first + i, n);
        const Vec b = load(args.x, first + args.half + i, n);
        store(args.y, first + i, a * cos - b * sin, n);
        store(args.y, first + args.half + i, b * cos + a * sin, n);
      });
    }
  });
}

}  // namespace wick::kernels::WICK_ISA
