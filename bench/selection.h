// Finds the cases and the variants that a command line asks for.
#pragma once

#include <string>
#include <vector>

#include "bench/case.h"

namespace wick::bench {

// An empty list leaves the choice to the families. Kernels, names and variants are patterns, as in the shell.
struct Selection {
  Device device;
  std::vector<std::string> kernels;
  std::vector<std::string> forms;
  std::vector<std::string> shapes;
  std::vector<std::string> dtypes;
  std::vector<std::string> names;
  std::vector<std::string> variants;

  bool has_kernel(const std::string& kernel) const;
};

struct Selected {
  Case which;
  std::vector<size_t> variants;  // places in the case's list
};

// Fails if anything that the selection names selects nothing.
std::vector<Selected> select(const Selection& selection);

// One case of the kernel, for its variants and the type of its arguments. Fails at `where` if it can have no others.
Case sample_case(const std::string& where, const std::string& kernel);

// For --help: each family's kernels, shape, forms and dtypes.
std::string describe_families();

}  // namespace wick::bench
