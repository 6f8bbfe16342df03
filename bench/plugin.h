// What a shared library needs to give wick-bench variants of its own:
//
//   WICK_BENCH_PLUGIN(variants) { variants.add(wick::kernels::gemm, "mine", my_product); }
//
// Only plain structs cross between the two, so that they may differ in compiler and in the library's debug modes.
#pragma once

#include <bench/stamp.h>

#include <cstddef>
#include <type_traits>
#include <typeinfo>

#include "kernels/kernel.h"

namespace wick::bench {

// A kernel's struct of arguments, as one compiler has seen it.
struct ArgsType {
  const char* name = nullptr;
  size_t size = 0;
  size_t alignment = 0;

  template <class Args>
  static ArgsType of() {
    return {typeid(Args).name(), sizeof(Args), alignof(Args)};
  }
};

// A variant with its types erased. A plug-in has its own copy of each kernel, and so a kernel goes by its name.
struct Offer {
  const char* kernel;
  const char* name;
  ArgsType args;
  void (*run)();
  void (*accepts)();
  kernels::Backend needs;
};

class Variants {
 public:
  explicit Variants(void (*take)(const Offer&)) : take_(take) {}

  // Has `function` checked and timed beside the kernel's own variants, on the arguments that `accepts` takes, or on
  // all. `needs` is what the machine must have: kAvx2, say, or kCuda for a function that queues work on a GPU.
  // It throws if wick-bench has no cases for the kernel, or if the name is taken.
  template <class Args>
  void add(const kernels::Kernel<Args>& kernel, const char* name,
           void (*function)(const kernels::Context&, const std::type_identity_t<Args>&),
           bool (*accepts)(const std::type_identity_t<Args>&) = nullptr,
           kernels::Backend needs = kernels::Backend::kReference) const {
    take_({kernel.name, name, ArgsType::of<Args>(), reinterpret_cast<void (*)()>(function),
           reinterpret_cast<void (*)()>(accepts), needs});
  }

 private:
  void (*take_)(const Offer&);
};

// The entry point. Every version must start it with these two strings, which say whether the rest can be trusted.
struct Plugin {
  const char* version;
  const char* headers;
  void (*add_to)(Variants variants);
};

}  // namespace wick::bench

// Starts the function that adds a library's variants. Write it once, outside of any namespace.
#define WICK_BENCH_PLUGIN(variants)                                                        \
  static void wick_bench_add_to(::wick::bench::Variants);                                  \
  extern "C" [[gnu::visibility("default")]] const ::wick::bench::Plugin wick_bench_plugin{ \
      WICK_PLUGIN_VERSION, WICK_PLUGIN_HEADERS, wick_bench_add_to};                        \
  static void wick_bench_add_to(::wick::bench::Variants variants)  // NOLINT(bugprone-macro-parentheses): a name
