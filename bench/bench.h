// wick-bench as a library, for a program that adds variants of its own: see examples/kernels/own_variant.cpp.
#pragma once

#include <string>
#include <type_traits>
#include <vector>

#include "kernels/kernel.h"

namespace wick::bench {

template <class Args>
struct AddedVariant {
  const kernels::Kernel<Args>* kernel;
  std::string name;
  kernels::Variant<Args> variant;
};

template <class Args>
std::vector<AddedVariant<Args>>& added_variants() {
  static std::vector<AddedVariant<Args>> all;
  return all;
}

// Has `function` checked and timed beside the kernel's own variants, on the arguments that `accepts` takes, or on all.
// `needs` is what the machine must have: kAvx2, say, or kCuda for a function that queues work on a GPU.
template <class Args>
void add_variant(const kernels::Kernel<Args>& kernel, const std::string& name,
                 void (*function)(const kernels::Context&, const std::type_identity_t<Args>&),
                 bool (*accepts)(const std::type_identity_t<Args>&) = nullptr,
                 kernels::Backend needs = kernels::Backend::kReference) {
  added_variants<Args>().push_back({&kernel, name, {needs, function, accepts}});
}

// Does what the command line asks. The exit status is 1 if a variant is wrong or something fails, and 2 on bad usage.
int run(int argc, const char* const* argv);

}  // namespace wick::bench
