// Dropout on a GPU, with the same mask as on the CPU.
#include "kernels/cuda/values.h"
#include "kernels/dropout/dropout.h"

namespace wick::kernels::cuda {
namespace {

template <class T>
void run(const Context& context, const DropoutArgs& args) {
  for_each(context, args.count,
           [=] __device__(int64_t i) { store(args.out, i, load<T>(args.in, i) * dropout_factor<T>(args.mask, i)); });
}

}  // namespace

void dropout(const Context& context, const DropoutArgs& args) { WICK_FOR_FLOATS(run, args.in.dtype)(context, args); }

}  // namespace wick::kernels::cuda
