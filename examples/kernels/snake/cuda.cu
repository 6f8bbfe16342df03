// The kernel on a GPU, with a thread for each element.
#include "examples/kernels/snake/snake.h"
#include "kernels/cuda/values.h"

namespace wick::kernels::cuda {
namespace {

template <class T>
void run(const Context& context, const SnakeArgs& args) {
  for_each(context, args.count, [=] __device__(int64_t i) { store(args.y, i, snake_of(load<T>(args.x, i))); });
}

}  // namespace

void snake(const Context& context, const SnakeArgs& args) { WICK_FOR_FLOATS(run, args.x.dtype)(context, args); }

}  // namespace wick::kernels::cuda
