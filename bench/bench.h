// wick-bench as a library, for a program in this build with variants of its own: see examples/kernels/gemm_steps/.
#pragma once

#include "bench/plugin.h"

namespace wick::bench {

// Where variants are added, before run().
Variants variants();

// Does what the command line asks. The exit status is 1 if a variant is wrong or something fails, and 2 on bad usage.
int run(int argc, const char* const* argv);

}  // namespace wick::bench
