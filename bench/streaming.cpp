// The memory-bound kernels to time, on arrays the size of a large layer's activations.
#include <cmath>
#include <string_view>

#include "bench/case.h"
#include "kernels/dropout/dropout.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/elementwise/functors.h"
#include "kernels/elementwise/rare.h"
#include "kernels/elementwise/walk.h"
#include "kernels/index/index.h"
#include "kernels/optimizer/optimizer.h"
#include "kernels/random/random.h"
#include "kernels/reduce/reduce.h"

namespace wick::bench {
namespace {

constexpr const char* kPattern = "ROWSxCOLUMNS";
constexpr const char* kShape = "2048x1024";

int64_t count_of(const Problem& problem) { return problem.sizes[0] * problem.sizes[1]; }

// Zeros, ties of rounding, the neighbourhood of zero, both sides of where exp() overflows, and what is no number.
const std::vector<double> kSpecials = {0.0, -0.0, 1,  -1,  0.5, -1.5, 2.5, 1e-4, -1e-4,    9,         -9,
                                       30,  -30,  80, -80, 100, -100, 3e4, -3e4, HUGE_VAL, -HUGE_VAL, NAN};

// These add or subtract rounded terms of about 1 or more, so a small result has the error of a large one.
bool cancels(std::string_view name) {
  return name.starts_with("gelu") || name == "silu_backward" || name == "add_scaled" || name == "sin" || name == "cos";
}

// In the form `transposed`, the first operand is read down its columns.
void add_map(Problem& problem, const kernels::MapKernel& kernel, int operands) {
  const std::string_view name = kernel.name;
  const double low =
      name.starts_with("log") || name == "sqrt" || name == "pow" || name == "div" || name == "fmod" ? 0.5 : -2;
  const int64_t rows = problem.sizes[0];
  const int64_t columns = problem.sizes[1];
  problem.add(kernel, {}, [=, dtype = problem.dtype, transposed = problem.form == "transposed"](Arrays& arrays) {
    arrays.bound = {.by_element = true, .least = cancels(name) ? 1.0 : 0.0};
    kernels::MapArgs args = {.sizes = {rows * columns}, .operand_count = operands, .out_strides = {1}};
    if (transposed)
      args = {.rank = 2, .sizes = {rows, columns}, .operand_count = operands, .out_strides = {columns, 1}};
    for (int i = 0; i < operands; ++i) {
      // An infinite gradient times a slope that float32 cannot hold has no right answer.
      const Arrays::Harden harden = i == 0 && name.ends_with("backward") ? nullptr : sprinkled(kSpecials, i);
      const kernels::Input values = arrays.random(rows * columns, dtype, low, 2, harden);
      args.operands[i] = {values, {args.out_strides[0], args.out_strides[1]}};
      if (transposed && i == 0) args.operands[i] = {values, {1, rows}};
    }
    args.out = arrays.result(rows * columns, name != "convert" ? dtype : dtype == kFloat32 ? kFloat16 : kFloat32);
    return args;
  });
}

void add_elementwise(Problem& problem) {
#define WICK_ADD(name, Functor, integers) \
  add_map(problem, kernels::map::name, kernels::kArity<kernels::functors::Functor>);
  WICK_ELEMENTWISE_KERNELS(WICK_ADD)
#undef WICK_ADD
  add_map(problem, kernels::map::atan, 1);
}

void add_copy(Problem& problem) { add_map(problem, kernels::map::copy, 1); }

void add_dropout(Problem& problem) {
  problem.add(kernels::dropout, {}, [count = count_of(problem), dtype = problem.dtype](Arrays& arrays) {
    arrays.bound.by_element = true;
    return kernels::DropoutArgs{count, arrays.random(count, dtype), arrays.result(count, dtype),
                                kernels::dropout_mask(0.1, 1)};
  });
}

void add_random(Problem& problem) {
  const auto distribution = problem.form == "normal" ? kernels::Distribution::kNormal : kernels::Distribution::kUniform;
  problem.add(kernels::random_fill, {}, [=, count = count_of(problem), dtype = problem.dtype](Arrays& arrays) {
    return kernels::RandomArgs{count, arrays.result(count, dtype), 1, distribution};
  });
}

// The form says what each result covers.
void add_reductions(Problem& problem) {
  const int64_t count = count_of(problem);
  const int64_t outer = problem.form == "rows" ? problem.sizes[0] : 1;
  const int64_t inner = problem.form == "columns" ? problem.sizes[1] : 1;
  const int64_t results = outer * inner;
  const int64_t size = count / results;
  const DType dtype = problem.dtype;
  // Equal terms all round the same way, so a sum that is taken in one run drifts.
  const auto equal = [](int64_t /*i*/, double /*value*/) { return 0.3; };
  // A maximum that starts from zero, or takes the last of equal values, or passes over NaN.
  const auto negative = [count](int64_t i, double value) { return i == count - 2 ? NAN : std::floor(4 * value) - 9; };
  problem.add(kernels::reduce_sum, {}, [=](Arrays& arrays) {
    return kernels::SumArgs{outer, size, inner, arrays.random(count, dtype, 0, 1, equal),
                            arrays.result(results, kFloat32)};
  });
  problem.add(kernels::running_sum, {}, [=](Arrays& arrays) {
    return kernels::ScanArgs{outer, size, inner, arrays.random(count, dtype, -1, 1, equal),
                             arrays.result(count, dtype)};
  });
  problem.add(kernels::reduce_max, {}, [=](Arrays& arrays) {
    return kernels::MaxArgs{outer,
                            size,
                            inner,
                            arrays.random(count, dtype, -1, 1, negative),
                            arrays.result(results, dtype),
                            static_cast<int64_t*>(arrays.result(results, kInt64).data)};
  });
}

// An embedding, by default of a small alphabet, and its gradient.
void add_indexing(Problem& problem) {
  const int64_t symbols = problem.option("of", 100);
  const int64_t rows = problem.sizes[0];
  const int64_t columns = problem.sizes[1];
  for (const auto* kernel : {&kernels::index_select, &kernels::index_add, &kernels::index_copy}) {
    const bool places = kernel != &kernels::index_select;
    const DType out_dtype = kernel == &kernels::index_add ? kFloat32 : problem.dtype;
    problem.add(*kernel, {}, [=, dtype = problem.dtype](Arrays& arrays) {
      const kernels::Input indices = arrays.random(rows, kInt64, 0, static_cast<double>(symbols));
      return kernels::IndexArgs{
          .size = symbols,
          .count = rows,
          .inner = columns,
          .indices = static_cast<const int64_t*>(indices.data),
          .in = arrays.random((places ? rows : symbols) * columns, dtype),
          .out = places ? arrays.updated(symbols * columns, out_dtype) : arrays.result(rows * columns, out_dtype)};
    });
  }
}

void add_optimizers(Problem& problem) {
  const int64_t count = count_of(problem);
  // A parameter as small as its update hides no error in that, and beside tiny gradients eps counts.
  const auto times = [](double factor) { return [factor](int64_t /*i*/, double value) { return value * factor; }; };
  problem.add(kernels::adam, {}, [=](Arrays& arrays) {
    return kernels::AdamArgs{.size = count,
                             .parameter = arrays.updated(count, kFloat32, times(1e-3)),
                             .gradient = arrays.random(count, kFloat32, -1, 1, times(1e-8)),
                             .mean = arrays.updated(count, kFloat32, times(1e-8)),
                             .square = arrays.updated(count, kFloat32, times(1e-16)),
                             .beta1 = 0.9,
                             .beta2 = 0.999,
                             .eps = 1e-8,
                             .step_size = 0.002};
  });
  problem.add(kernels::sgd, {}, [=](Arrays& arrays) {
    return kernels::SgdArgs{.size = count,
                            .parameter = arrays.updated(count, kFloat32, times(1e-2)),
                            .gradient = arrays.random(count, kFloat32),
                            .velocity = arrays.updated(count, kFloat32),
                            .lr = 0.01,
                            .momentum = 0.9};
  });
  problem.add(kernels::unscale, {}, [=](Arrays& arrays) {
    const auto overflowed = [count](int64_t i, double value) { return i == count - 1 ? HUGE_VAL : value; };
    return kernels::UnscaleArgs{count, arrays.updated(count, kFloat32, overflowed), -1, arrays.updated(1, kFloat32)};
  });
  problem.add(kernels::sum_of_squares, {}, [=](Arrays& arrays) {
    const auto equal = [](int64_t /*i*/, double /*value*/) { return 0.3; };
    return kernels::SumOfSquaresArgs{count, arrays.random(count, kFloat32, -1, 1, equal), arrays.updated(1, kFloat32)};
  });
}

}  // namespace

std::vector<Family> streaming_families() {
  const std::vector<std::string> layouts = {"plain", "transposed"};
  Family reductions = {kPattern, {"rows", "columns", "all"}, add_reductions};
  for (const std::string& form : reductions.forms) {
    for (const char* dtype : {"float32", "float16"}) reductions.choices.push_back({form, kShape, dtype});
  }
  return {
      {kPattern, layouts, add_elementwise, {{"plain", kShape}}},
      {kPattern, layouts, add_copy, {{"plain", kShape}, {"transposed", kShape}}},
      {kPattern, {""}, add_dropout, {{"", kShape}, {"", kShape, "float16"}}},
      {kPattern, {"uniform", "normal"}, add_random, {{"uniform", kShape}, {"normal", kShape}}},
      reductions,
      {"ROWSxCOLUMNS_ofSYMBOLS", {""}, add_indexing, {{"", kShape}}},
      {kPattern, {""}, add_optimizers, {{"", kShape}}, {"float32"}},
  };
}

}  // namespace wick::bench
