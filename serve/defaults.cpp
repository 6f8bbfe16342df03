// The limits whose defaults shrink to fit a small machine or container.
#include <algorithm>

#include "runtime/cgroup.h"
#include "wick/serve/models.h"
#include "wick/serve/server.h"

namespace wick::serve {

int64_t default_cache_bytes() { return std::min(int64_t{2} << 30, usable_memory() / 4); }

int64_t default_body_bytes() { return std::min(int64_t{64} << 20, usable_memory() / 16); }

}  // namespace wick::serve
