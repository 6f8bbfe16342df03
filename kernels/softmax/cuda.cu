// Softmax on a GPU.
#include "kernels/cuda/rows.h"
#include "kernels/softmax/softmax.h"

namespace wick::kernels::cuda {
namespace {

template <class T>
void run(const Context& context, const SoftmaxArgs& args) {
  for_each_row(context, args.rows, args.size, [=] __device__(int64_t row, const Team& team) {
    const Input x = args.in + row * args.size;
    const Normalizer<T> normalizer(team, x);
    team.each([&](int64_t i) {
      const T log_p = load<T>(x, i) - normalizer.shift - normalizer.log_sum;
      store(args.out, row * args.size + i, args.log ? log_p : exp(log_p));
    });
  });
}

}  // namespace

void softmax(const Context& context, const SoftmaxArgs& args) { WICK_FOR_FLOATS(run, args.in.dtype)(context, args); }

}  // namespace wick::kernels::cuda
