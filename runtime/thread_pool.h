// The one thread pool that all kernels share.
#pragma once

#include <cstdint>

#include "kernels/context.h"

namespace wick {

// Runs the tasks on the calling thread and up to `workers` - 1 others. While another thread has the pool, the caller
// runs them all itself. With a host's executor, that runs them.
void run_in_pool(int64_t count, int workers, kernels::Job job);

}  // namespace wick
