// The matrix product on a GPU's ordinary cores.
#include "kernels/cuda/register_product.h"
#include "kernels/cuda/rows.h"
#include "kernels/gemm/cuda_problem.h"

namespace wick::kernels::cuda {
namespace {

constexpr int64_t kThinRows = 4;

// An element of a quantized b, which the rungs read through load_or() as they do any other.
struct Scaled {
  float value;
};
template <class T>
WICK_DEVICE T load_or(Scaled element, int64_t /*i*/, T /*otherwise*/) {
  return element.value;
}

struct QuantizedProblem : GemmProblem {
  using GemmProblem::GemmProblem;

  WICK_DEVICE Scaled b(int64_t matrix, int64_t p, int64_t column) const {
    const Input at = GemmProblem::b(matrix, p, column);
    return {static_cast<float>(element<int8_t>(at, 0)) * *scale_of(args, at)};
  }
};

// Decoding has too few rows to fill a tile. A team of threads takes each result, and reads its weights side by side.
void run_thin(const Context& context, const QuantizedProblem& problem) {
  for_each_row(context, problem.m * problem.n, problem.k, [=] __device__(int64_t row, const Team& team) {
    const int64_t column = take(row, problem.n);
    const auto sum =
        team.sum<float>([&](int64_t p) { return load<float>(problem.a(0, row, p)) * problem.b(0, p, column).value; });
    if (team.member == 0) problem.finish(0, row, column, sum);
  });
}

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

void gemm(const Context& context, const GemmArgs& args) {
  if (args.b_scales != nullptr) return plain_product<float>(context, QuantizedProblem(args));
  WICK_FOR_FLOATS(run_plain, args.c.dtype)(context, args);
}

void gemm_shared(const Context& context, const GemmArgs& args) {
  args.b_scales != nullptr ? shared_product(context, QuantizedProblem(args))
                           : shared_product(context, GemmProblem(args));
}

void gemm_registers(const Context& context, const GemmArgs& args) {
  if (args.b_scales == nullptr) return register_product(context, GemmProblem(args));
  const QuantizedProblem problem(args);
  args.m <= kThinRows&& problem.b_along_k ? run_thin(context, problem) : register_product(context, problem);
}

void gemm_epilogue(const Context& context, const GemmArgs& args, Input sums) {
  WICK_FOR_FLOATS(run_epilogue, args.c.dtype)(context, args, sums);
}

}  // namespace wick::kernels::cuda
