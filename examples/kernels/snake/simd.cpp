// The kernel in SIMD. This file is compiled once for each instruction set.
#include "examples/kernels/snake/snake.h"
#include "kernels/simd/rare_math.h"

namespace wick::kernels::WICK_ISA {

void snake(const Context& context, const SnakeArgs& args) {
  context.parallel_ranges(args.count, kTaskElements, [&](int64_t begin, int64_t end) {
    for_each_vector(end - begin, [args, begin](int64_t i, int64_t lanes) {
      store(args.y, begin + i, snake_of(load(args.x, begin + i, lanes)), lanes);
    });
  });
}

}  // namespace wick::kernels::WICK_ISA
