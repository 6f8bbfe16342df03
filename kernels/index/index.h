// Picking slices by index, and adding them back: an embedding and its gradient.
#pragma once

#include <cstdint>

#include "kernels/kernel.h"

namespace wick::kernels {

// Relates a contiguous table [outer, size, inner] to its picked slices [outer, count, inner]. All indices are valid.
struct IndexArgs {
  int64_t outer = 1;
  int64_t size = 0;
  int64_t count = 0;
  int64_t inner = 1;
  const int64_t* indices = nullptr;
  Input in;
  Output out;
};

// out[o, i] = in[o, indices[i]], for any one dtype.
extern const Kernel<IndexArgs> index_select;
// out[o, indices[i]] += in[o, i], in the order of i. `out` is float32, float64 or int64.
extern const Kernel<IndexArgs> index_add;
// out[o, indices[i]] = in[o, i], in the order of i, for any one dtype.
extern const Kernel<IndexArgs> index_copy;

// clang-format off
WICK_SIMD_DECLARE(
  void index_select(const Context& context, const IndexArgs& args);
  void index_add(const Context& context, const IndexArgs& args);
  void index_copy(const Context& context, const IndexArgs& args);
)
// clang-format on

namespace cuda {

void index_select(const Context& context, const IndexArgs& args);
void index_add(const Context& context, const IndexArgs& args);
void index_copy(const Context& context, const IndexArgs& args);

// The first index that a GPU has found to be out of range. It lies in pinned memory, where the host looks after a wait.
struct IndexFault {
  int claimed;
  int complete;
  int64_t index;
  int64_t size;
  int64_t op;  // the caller's number for it
};

// Copies integer indices to `safe`, with 0 in place of those that are out of range, and notes the first of those.
struct GuardArgs {
  int64_t count = 0;
  Input indices;
  int64_t size = 1;  // at least 1
  bool has_ignored = false;
  int64_t ignored = 0;  // an index that is let through
  int64_t op = 0;       // for the fault
  int64_t* safe = nullptr;
  IndexFault* fault = nullptr;
};

void guard_indices(const Context& context, const GuardArgs& args);

}  // namespace cuda

}  // namespace wick::kernels
