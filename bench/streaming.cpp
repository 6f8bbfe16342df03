// The memory-bound kernels to time, on arrays the size of a large layer's activations.
#include <string_view>

#include "bench/harness.h"
#include "kernels/dropout/dropout.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/elementwise/functors.h"
#include "kernels/elementwise/walk.h"
#include "kernels/index/index.h"
#include "kernels/optimizer/optimizer.h"
#include "kernels/random/random.h"
#include "kernels/reduce/reduce.h"

namespace wick::bench {
namespace {

constexpr int64_t kRows = 2048;
constexpr int64_t kColumns = 1024;
constexpr int64_t kCount = kRows * kColumns;

std::string label(const char* form, DType dtype) { return concat(form, kRows, "x", kColumns, "/", dtype); }

void add_map(const kernels::MapKernel& kernel, int operands, DType dtype) {
  const std::string_view name = kernel.name;
  const double low =
      name.starts_with("log") || name == "sqrt" || name == "pow" || name == "div" || name == "fmod" ? 0.5 : -2;
  add(kernel, label("", dtype), {}, [=](Arrays& arrays) {
    kernels::MapArgs args = {.sizes = {kCount}, .operand_count = operands, .out_strides = {1}};
    for (int i = 0; i < operands; ++i) args.operands[i] = {arrays.random(kCount, dtype, low, 2), {1}};
    args.out = arrays.result(kCount, name == "convert" ? kFloat16 : dtype);
    return args;
  });
}

void add_elementwise() {
#define WICK_ADD(name, Functor, integers) \
  add_map(kernels::map::name, kernels::kArity<kernels::functors::Functor>, kFloat32);
  WICK_ELEMENTWISE_KERNELS(WICK_ADD)
#undef WICK_ADD
  add_map(kernels::map::add, 2, kFloat16);
  add_map(kernels::map::relu_backward, 3, kFloat16);
  add_map(kernels::map::copy, 1, kFloat32);
  add(kernels::map::copy, label("transposed/", kFloat32), {}, [](Arrays& arrays) {
    kernels::MapArgs args = {.rank = 2, .sizes = {kRows, kColumns}, .operand_count = 1, .out_strides = {kColumns, 1}};
    args.operands[0] = {arrays.random(kCount, kFloat32), {1, kRows}};
    args.out = arrays.result(kCount, kFloat32);
    return args;
  });
}

void add_random() {
  for (const DType dtype : {kFloat32, kFloat16}) {
    add(kernels::dropout, label("", dtype), {}, [=](Arrays& arrays) {
      return kernels::DropoutArgs{kCount, arrays.random(kCount, dtype), arrays.result(kCount, dtype),
                                  kernels::dropout_mask(0.1, 1)};
    });
  }
  for (const bool normal : {false, true}) {
    add(kernels::random_fill, label(normal ? "normal/" : "uniform/", kFloat32), {}, [=](Arrays& arrays) {
      return kernels::RandomArgs{kCount, arrays.result(kCount, kFloat32), 1,
                                 normal ? kernels::Distribution::kNormal : kernels::Distribution::kUniform};
    });
  }
}

void add_reductions() {
  struct Form {
    const char* name;
    int64_t outer, size, inner;
  };
  for (const Form form :
       {Form{"all/", 1, kCount, 1}, {"rows/", kRows, kColumns, 1}, {"columns/", 1, kRows, kColumns}}) {
    const int64_t results = form.outer * form.inner;
    for (const DType dtype : {kFloat32, kFloat16}) {
      add(kernels::reduce_sum, label(form.name, dtype), {}, [=](Arrays& arrays) {
        return kernels::SumArgs{form.outer, form.size, form.inner, arrays.random(kCount, dtype, 0, 1),
                                arrays.result(results, kFloat32)};
      });
    }
    add(kernels::running_sum, label(form.name, kFloat32), {}, [=](Arrays& arrays) {
      return kernels::ScanArgs{form.outer, form.size, form.inner, arrays.random(kCount, kFloat32),
                               arrays.result(kCount, kFloat32)};
    });
    add(kernels::reduce_max, label(form.name, kFloat32), {}, [=](Arrays& arrays) {
      return kernels::MaxArgs{form.outer,
                              form.size,
                              form.inner,
                              arrays.random(kCount, kFloat32),
                              arrays.result(results, kFloat32),
                              static_cast<int64_t*>(arrays.result(results, kInt64).data)};
    });
  }
}

// An embedding of a small alphabet, and its gradient.
void add_indexing() {
  constexpr int64_t kSymbols = 100;
  for (const auto* kernel : {&kernels::index_select, &kernels::index_add, &kernels::index_copy}) {
    const bool places = kernel != &kernels::index_select;
    add(*kernel, label("", kFloat32), {}, [=](Arrays& arrays) {
      return kernels::IndexArgs{.size = kSymbols,
                                .count = kRows,
                                .inner = kColumns,
                                .indices = static_cast<const int64_t*>(arrays.random(kRows, kInt64, 0, kSymbols).data),
                                .in = arrays.random(places ? kCount : kSymbols * kColumns, kFloat32),
                                .out = arrays.result(places ? kSymbols * kColumns : kCount, kFloat32)};
    });
  }
}

void add_optimizers() {
  const std::string name = label("", kFloat32);
  add(kernels::adam, name, {}, [](Arrays& arrays) {
    return kernels::AdamArgs{.size = kCount,
                             .parameter = arrays.result(kCount, kFloat32),
                             .gradient = arrays.random(kCount, kFloat32),
                             .mean = arrays.result(kCount, kFloat32),
                             .square = arrays.result(kCount, kFloat32),
                             .beta1 = 0.9,
                             .beta2 = 0.999,
                             .eps = 1e-8,
                             .step_size = 0.002};
  });
  add(kernels::sgd, name, {}, [](Arrays& arrays) {
    return kernels::SgdArgs{.size = kCount,
                            .parameter = arrays.result(kCount, kFloat32),
                            .gradient = arrays.random(kCount, kFloat32),
                            .velocity = arrays.result(kCount, kFloat32),
                            .lr = 0.01,
                            .momentum = 0.9};
  });
  add(kernels::unscale, name, {}, [](Arrays& arrays) {
    return kernels::UnscaleArgs{kCount, arrays.result(kCount, kFloat32), -1, arrays.result(1, kFloat32)};
  });
  add(kernels::sum_of_squares, name, {}, [](Arrays& arrays) {
    return kernels::SumOfSquaresArgs{kCount, arrays.random(kCount, kFloat32), arrays.result(1, kFloat32)};
  });
}

}  // namespace

void add_streaming_cases() {
  add_elementwise();
  add_random();
  add_reductions();
  add_indexing();
  add_optimizers();
}

}  // namespace wick::bench
