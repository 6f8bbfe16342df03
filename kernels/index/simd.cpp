// Threaded SIMD indexing.
#include "kernels/index/index.h"
#include "kernels/simd/vec.h"

namespace wick::kernels::WICK_ISA {
namespace {

// Calls body(slice of `in`, its slice of the table). Each slice of the table belongs to one task, which visits it in
// order. That needs no atomics, and gives the same bits for any number of tasks.
template <class Body>
void for_each_placed_slice(const Context& context, const IndexArgs& args, const Body& body) {
  const int64_t owners = smaller(context.workers(), ceil_div(args.count * args.inner, kTaskElements));
  context.parallel_for(args.outer * owners, [&](int64_t task, int /*worker*/) {
    const int64_t o = task / owners;
    for (int64_t i = 0; i < args.count; ++i) {
      if (args.indices[i] % owners != task % owners) continue;
      body(args.in + (o * args.count + i) * args.inner, args.out + (o * args.size + args.indices[i]) * args.inner);
    }
  });
}

}  // namespace

void index_select(const Context& context, const IndexArgs& args) {
  const int64_t bytes = args.inner * element_size(args.in.dtype);
  context.parallel_ranges(args.outer * args.count, rows_per_task(args.inner), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t slice = i / args.count * args.size + args.indices[i % args.count];
      std::memcpy((args.out + i * args.inner).data, (args.in + slice * args.inner).data, bytes);
    }
  });
}

void index_add(const Context& context, const IndexArgs& args) {
  for_each_placed_slice(context, args, [&](Input from, Output slice) {
    const Output to{slice.data, kFloat32};
    for_each_vector(args.inner, [=](int64_t j, int64_t n) { store(to, j, load(to, j, n) + load(from, j, n), n); });
  });
}

void index_copy(const Context& context, const IndexArgs& args) {
  const int64_t bytes = args.inner * element_size(args.in.dtype);
  for_each_placed_slice(context, args, [=](Input from, Output to) { std::memcpy(to.data, from.data, bytes); });
}

}  // namespace wick::kernels::WICK_ISA
