// The matrix product on a GPU's ordinary cores.
#include "kernels/cuda/register_product.h"
#include "kernels/gemm/cuda_problem.h"

namespace wick::kernels::cuda {
namespace {

template <class T>
void run_plain(const Context& context, const GemmArgs& args) {
  plain_product<T>(context, GemmProblem(args));
}

template <class T>
void run_epilogue(const Context& context, const GemmArgs& args, Input sums) {
  const GemmProblem problem(args);
  for_each(context, args.batch * args.m * args.n,
           [=] __device__(int64_t i) { problem.finish(0, i / problem.n, i % problem.n, load<T>(sums, i)); });
}

}  // namespace

void gemm(const Context& context, const GemmArgs& args) { WICK_FOR_FLOATS(run_plain, args.c.dtype)(context, args); }

void gemm_shared(const Context& context, const GemmArgs& args) { shared_product(context, GemmProblem(args)); }

void gemm_registers(const Context& context, const GemmArgs& args) { register_product(context, GemmProblem(args)); }

void gemm_epilogue(const Context& context, const GemmArgs& args, Input sums) {
  WICK_FOR_FLOATS(run_epilogue, args.c.dtype)(context, args, sums);
}

}  // namespace wick::kernels::cuda
