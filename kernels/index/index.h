// Picking slices by index, and adding them back: an embedding and its gradient.
#pragma once

#include <cstdint>

#include "kernels/kernel.h"

namespace wick::kernels {

// Relates a strided table to the slices that are picked from it. Slice i is `outer` runs of `inner` adjacent elements.
// It starts at indices[i] * table_step in the table, and at i * picked_step among the picked.
struct IndexArgs {
  // A dimension over which the runs of a slice are spread.
  struct Dim {
    int64_t size = 1;
    int64_t table_stride = 0;
    int64_t picked_stride = 0;
  };

  int64_t outer = 1;  // the product of the sizes in `dims`
  int64_t size = 0;   // every index is below it, and none is negative
  int64_t count = 0;
  int64_t inner = 1;
  const int64_t* indices = nullptr;
  Input in;
  Output out;
  int64_t table_step = inner;
  int64_t picked_step = inner;
  int rank = 0;
  Dim dims[8] = {};
};

// Where run `o` of a slice lies, counted from the slice's start.
struct RunOffsets {
  WICK_INLINE RunOffsets(const IndexArgs& args, int64_t o) {
    for (int d = 0; d < args.rank; ++d) {
      const int64_t position = take(o, args.dims[d].size);
      table += position * args.dims[d].table_stride;
      picked += position * args.dims[d].picked_stride;
    }
  }

  int64_t table = 0;
  int64_t picked = 0;
};

// Slice i of `out` = slice indices[i] of `in`, for any one dtype.
extern const Kernel<IndexArgs> index_select;
// Slice indices[i] of `out` += slice i of `in`. Both hold floats, or neither does. The error of a sum does not grow
// with its length, and a 16-bit one is rounded once. No other element is read or written.
extern const Kernel<IndexArgs> index_add;
// Slice indices[i] of `out` = slice i of `in`, in the order of i, for any one dtype. No other element is touched.
extern const Kernel<IndexArgs> index_copy;

// Calls body(offsets of run o, i) for each o and each i below `count`, in parallel.
template <class Body>
[[gnu::always_inline]] inline void parallel_runs(const Context& context, const IndexArgs& args, const Body& body) {
  context.parallel_ranges(args.outer * args.count, rows_per_task(args.inner), [&](int64_t begin, int64_t end) {
    for (int64_t o = begin / args.count; o * args.count < end; ++o) {
      const RunOffsets run(args, o);
      const int64_t last = smaller(args.count, end - o * args.count);
      for (int64_t i = larger(0, begin - o * args.count); i < last; ++i) body(run, i);
    }
  });
}

// clang-format off
WICK_SIMD_DECLARE(
  void index_select(const Context& context, const IndexArgs& args);
  void index_copy(const Context& context, const IndexArgs& args);
  void add_floats(Output to, Input from, int64_t count);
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
