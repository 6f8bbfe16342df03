// The rotary embedding on a GPU, with a thread for each pair.
#include "kernels/cuda/values.h"
#include "kernels/rotary/rotary.h"

namespace wick::kernels::cuda {
namespace {

template <class T>
void run(const Context& context, const RotaryArgs& args) {
  for_each(context, args.tokens * args.heads * args.half, [=] __device__(int64_t head) {
    const int64_t i = take(head, args.half);
    const int64_t angle = head / args.heads * args.half + i;
    const int64_t first = 2 * head * args.half + i;
    const T cosine = load<T>(args.cos, angle);
    const T sine = load<T>(args.sin, angle) * (args.backwards ? -1 : 1);
    const T a = load<T>(args.x, first);
    const T b = load<T>(args.x, first + args.half);
    store(args.y, first, a * cosine - b * sine);
    store(args.y, first + args.half, b * cosine + a * sine);
  });
}

}  // namespace

void rotary(const Context& context, const RotaryArgs& args) { WICK_FOR_FLOATS(run, args.x.dtype)(context, args); }

}  // namespace wick::kernels::cuda
