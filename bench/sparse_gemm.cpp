// The products that skip zeros, at the shapes of a transformer's feed-forward block.
#include <cmath>

#include "bench/case.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/sparse_gemm/variants.h"

namespace wick::bench {
namespace {

// Rates count the dense formula's operations, so they may exceed the ceiling.
Work dense_work(const Problem& problem) {
  return {.operations = 2.0 * static_cast<double>(problem.sizes[0] * problem.sizes[1] * problem.sizes[2]),
          .beyond_fma = true};
}

// Activations after a ReLU, with the shape's share of nonzeros.
auto activations_of(const Problem& problem) {
  const int64_t percent = problem.option("p", 45, 0);
  problem.require(percent <= 100, "at most 100 per cent can be nonzero");
  return [=, dtype = problem.dtype](Arrays& arrays, int64_t size) {
    const kernels::Output values =
        arrays.random(size, dtype, static_cast<double>(percent - 100) / 100, static_cast<double>(percent) / 100);
    arrays.run(kernels::map::relu,
               {.sizes = {size}, .operand_count = 1, .operands = {{values, {1}}}, .out = values, .out_strides = {1}});
    return values;
  };
}

void add_sparse(Problem& problem) {
  const auto recipe = [sizes = problem.sizes, form = problem.form, dtype = problem.dtype,
                       activations = activations_of(problem)](Arrays& arrays) {
    kernels::GemmArgs args = {.m = sizes[0], .n = sizes[1], .k = sizes[2]};
    args.a = {activations(arrays, args.m * args.k), form == "dw" ? 1 : args.k, form == "dw" ? args.m : 1};
    args.b = {arrays.random(args.k * args.n, dtype), form == "linear" ? 1 : args.n, form == "linear" ? args.k : 1};
    args.c = arrays.result(args.m * args.n, dtype);
    return args;
  };
  problem.add(kernels::sparse_gemm, dense_work(problem), recipe, kernels::reference::element).magnitude =
      std::sqrt(static_cast<double>(problem.sizes[2])) / 10;
}

void add_sampled(Problem& problem) {
  const auto recipe = [sizes = problem.sizes, dtype = problem.dtype,
                       activations = activations_of(problem)](Arrays& arrays) {
    kernels::SampledGemmArgs args = {.m = sizes[0], .n = sizes[1], .k = sizes[2], .scale = 2};
    args.a = {arrays.random(args.m * args.k, dtype), args.k, 1};
    args.b = {arrays.random(args.k * args.n, dtype), args.n, 1};
    args.pattern = activations(arrays, args.m * args.n);
    args.c = arrays.result(args.m * args.n, dtype);
    return args;
  };
  problem.add(kernels::sampled_gemm, dense_work(problem), recipe, kernels::reference::sampled_element).magnitude =
      std::sqrt(static_cast<double>(problem.sizes[2])) / 3;
}

}  // namespace

std::vector<Family> sparse_gemm_families() {
  Family sparse = {"MxNxK_pPERCENT", {"linear", "dx", "dw"}, add_sparse};
  Family sampled = {"MxNxK_pPERCENT", {"dx"}, add_sampled};
  for (const std::string share : {"_p45", "_p10"}) {
    sparse.choices.push_back({"linear", "1931x256x1024" + share});
    sparse.choices.push_back({"dw", "1024x256x1931" + share});
    sampled.choices.push_back({"dx", "1931x1024x256" + share});
  }
  return {sparse, sampled};
}

}  // namespace wick::bench
