// wick-bench with variants that each have one fault, which it must find.
#include <cmath>

#include "bench/bench.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/gemm/gemm.h"

namespace {

using wick::kernels::Context;
using wick::kernels::gemm;
using wick::kernels::GemmArgs;

// Element 1 lies between the samples that the reference gives of a large product.
void one_element(const Context& context, const GemmArgs& args) {
  gemm(context, args);
  args.c.set(1, args.c[1] + 0.01);
}

void not_a_number(const Context& context, const GemmArgs& args) {
  gemm(context, args);
  args.c.set(0, NAN);
}

// The variant before it has left the right values there.
void idle(const Context& /*context*/, const GemmArgs& /*args*/) {}

void on_threads(const Context& context, const GemmArgs& args) {
  context.workers() > 1 ? one_element(context, args) : gemm(context, args);
}

void after_first_call(const Context& context, const GemmArgs& args) {
  static int64_t calls = 0;
  calls++ > 0 ? one_element(context, args) : gemm(context, args);
}

}  // namespace

int main(int argc, char** argv) {
  using wick::bench::add_variant;
  add_variant(gemm, "idle", idle);
  add_variant(gemm, "one_element", one_element);
  add_variant(gemm, "not_a_number", not_a_number);
  add_variant(gemm, "on_threads", on_threads);
  add_variant(gemm, "after_first_call", after_first_call);
  add_variant(wick::kernels::map::gelu, "tanh_form", [](const Context& context, const wick::kernels::MapArgs& args) {
    wick::kernels::map::gelu_tanh(context, args);
  });
  return wick::bench::run(argc, argv);
}
