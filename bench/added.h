// The variants that are not the library's: those of rivals, of plug-ins, and of a program that links wick::bench.
#pragma once

#include <string>
#include <vector>

#include "bench/plugin.h"

namespace wick::bench {

struct AddedVariant {
  std::string kernel;
  std::string name;
  kernels::Backend needs;
  void (*run)();
  void (*accepts)();

  // `Args` must be those of the kernel.
  template <class Args>
  kernels::Variant<Args> typed() const {
    return {needs, reinterpret_cast<void (*)(const kernels::Context&, const Args&)>(run),
            reinterpret_cast<bool (*)(const Args&)>(accepts)};
  }
};

// In the order of their adding.
const std::vector<AddedVariant>& added_variants();

// Adds the variants of the shared library at `path`, which stays open, and gives a line about them.
std::string load_plugin(const std::string& path);

}  // namespace wick::bench
