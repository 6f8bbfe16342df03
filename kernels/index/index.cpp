// The variants of the indexing kernels, and their references.
#include "kernels/index/index.h"

#include <cstring>
#include <numeric>
#include <span>
#include <utility>

namespace wick::kernels {
namespace {

// Calls body(offset in the table, offset in the picked slices) for each run.
template <class Body>
void for_each_run(const IndexArgs& args, const Body& body) {
  for (int64_t o = 0; o < args.outer; ++o) {
    const RunOffsets run(args, o);
    for (int64_t i = 0; i < args.count; ++i) {
      body(run.table + args.indices[i] * args.table_step, run.picked + i * args.picked_step);
    }
  }
}

void reference_select(const Context& /*context*/, const IndexArgs& args) {
  for_each_run(args, [&](int64_t table, int64_t picked) {
    std::memcpy((args.out + picked).data, (args.in + table).data, args.inner * element_size(args.in.dtype));
  });
}

// The numbers of the slices in the order of their indices, equal ones in their own order. It is a radix sort, by as
// many bytes as an index can have, within the 2 * count elements of `room`.
const int64_t* order_by_index(const IndexArgs& args, int64_t* room) {
  int64_t* order = room;
  int64_t* spare = room + args.count;
  std::iota(order, spare, 0);
  for (int64_t most = args.size - 1, shift = 0; most > 0; most /= 256, shift += 8) {
    const auto digit = [indices = args.indices, shift](int64_t i) {
      return (static_cast<uint64_t>(indices[i]) >> static_cast<uint64_t>(shift)) & 255U;
    };
    int64_t starts[257] = {};
    for (int64_t i = 0, count = args.count; i < count; ++i) ++starts[digit(i) + 1];
    std::partial_sum(starts, starts + 256, starts);
    for (const int64_t i : std::span(order, args.count)) spare[starts[digit(i)]++] = i;
    std::swap(order, spare);
  }
  return order;
}

// Adds to the run `to` the runs in + slice * picked_step of all the slices that go there.
using AddRuns = void (*)(const IndexArgs& args, Output to, Input in, std::span<const int64_t> slices);

// The task that has the first of the slices with one index adds them all. That needs no atomics, and gives the same
// bits for any number of threads.
[[gnu::noinline]] void add_by_index(const Context& context, const IndexArgs& args, AddRuns add) {
  const Scratch<int64_t> room(context, 2 * args.count);
  const int64_t* order = order_by_index(args, room.data());
  parallel_runs(context, args, [&](const RunOffsets& run, int64_t first) {
    const int64_t index = args.indices[order[first]];
    if (first > 0 && args.indices[order[first - 1]] == index) return;
    int64_t end = first + 1;
    while (end < args.count && args.indices[order[end]] == index) ++end;
    add(args, args.out + (run.table + index * args.table_step), args.in + run.picked, {order + first, order + end});
  });
}

void add_elements(const IndexArgs& args, Output to, Input in, std::span<const int64_t> slices) {
  for (int64_t j = 0; j < args.inner; ++j) {
    if (is_floating_point(to.dtype)) {
      double total = to[j];
      for (const int64_t slice : slices) total += in[slice * args.picked_step + j];
      to.set(j, total);
    } else {
      auto total = static_cast<uint64_t>(Input(to).integer(j));  // unsigned, so that it wraps
      for (const int64_t slice : slices) total += in.integer(slice * args.picked_step + j);
      to.set_integer(j, static_cast<int64_t>(total));
    }
  }
}

void reference_add(const Context& context, const IndexArgs& args) { add_by_index(context, args, add_elements); }

using AddFloats = void (*)(Output to, Input from, int64_t count);

// Blocks of a few terms are summed in float32, and their sums in float64, for a strip of the run at a time.
[[maybe_unused, gnu::noinline]] void add_blocks(const IndexArgs& args, Output to, Input in,
                                                std::span<const int64_t> slices, AddFloats add) {
  constexpr size_t kBlockTerms = 32;
  constexpr int64_t kStrip = 256;
  if (args.inner == 1) return add_elements(args, to, in, slices);
  if (slices.size() <= (to.dtype == kFloat32 ? kBlockTerms : 1)) {
    for (const int64_t slice : slices) add(to, in + slice * args.picked_step, args.inner);
    return;
  }
  for (int64_t start = 0; start < args.inner; start += kStrip) {
    const int64_t width = smaller(kStrip, args.inner - start);
    float sums[kStrip] = {};
    double totals[kStrip] = {};
    for (size_t t = 0; t < slices.size(); ++t) {
      add({sums, kFloat32}, in + (slices[t] * args.picked_step + start), width);
      if ((t + 1) % kBlockTerms != 0) continue;
      for (int64_t j = 0; j < kStrip; ++j) totals[j] += std::exchange(sums[j], 0.0F);
    }
    for (int64_t j = 0; j < kStrip; ++j) sums[j] = static_cast<float>(totals[j] + sums[j]);
    add(to + start, {sums, kFloat32}, width);
  }
}

template <AddFloats kAdd>
void add_with(const Context& context, const IndexArgs& args) {
  add_by_index(context, args, [](const IndexArgs& same, Output to, Input in, std::span<const int64_t> slices) {
    add_blocks(same, to, in, slices, kAdd);
  });
}

void reference_copy(const Context& /*context*/, const IndexArgs& args) {
  for_each_run(args, [&](int64_t table, int64_t picked) {
    std::memcpy((args.out + table).data, (args.in + picked).data, args.inner * element_size(args.in.dtype));
  });
}

[[maybe_unused]] bool adds_floats(const IndexArgs& args) {
  return fits_float32(args.in.dtype) && fits_float32(args.out.dtype);
}

// clang-format off
constexpr Variant<IndexArgs> kSelectVariants[] = {
    WICK_GPU_VARIANT(kCuda, cuda::index_select)
    WICK_SIMD_VARIANT(index_select)
    {Backend::kReference, reference_select}};

constexpr Variant<IndexArgs> kAddVariants[] = {
    WICK_GPU_VARIANT(kCuda, cuda::index_add)
    WICK_SIMD_VARIANT_OF(add_with, add_floats, adds_floats)
    {Backend::kReference, reference_add}};

constexpr Variant<IndexArgs> kCopyVariants[] = {
    WICK_GPU_VARIANT(kCuda, cuda::index_copy)
    WICK_SIMD_VARIANT(index_copy)
    {Backend::kReference, reference_copy}};
// clang-format on

}  // namespace

constinit const Kernel<IndexArgs> index_select{"index_select", kSelectVariants};
constinit const Kernel<IndexArgs> index_add{"index_add", kAddVariants};
constinit const Kernel<IndexArgs> index_copy{"index_copy", kCopyVariants};

}  // namespace wick::kernels
