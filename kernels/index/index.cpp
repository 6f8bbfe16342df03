// The variants of the indexing kernels, and their references.
#include "kernels/index/index.h"

#include <cstring>

namespace wick::kernels {
namespace {

// Calls body(offset in the table, offset in the picked slices) for each slice.
template <class Body>
void for_each_slice(const IndexArgs& args, const Body& body) {
  for (int64_t o = 0; o < args.outer; ++o) {
    for (int64_t i = 0; i < args.count; ++i) {
      body((o * args.size + args.indices[i]) * args.inner, (o * args.count + i) * args.inner);
    }
  }
}

void reference_select(const Context& /*context*/, const IndexArgs& args) {
  for_each_slice(args, [&](int64_t table, int64_t picked) {
    std::memcpy((args.out + picked).data, (args.in + table).data, args.inner * element_size(args.in.dtype));
  });
}

void reference_add(const Context& /*context*/, const IndexArgs& args) {
  for_each_slice(args, [&](int64_t table, int64_t picked) {
    for (int64_t j = 0; j < args.inner; ++j) {
      if (args.out.dtype == kInt64) {
        static_cast<uint64_t*>(args.out.data)[table + j] += args.in.integer(picked + j);  // unsigned, so that it wraps
      } else {
        args.out.set(table + j, args.out[table + j] + args.in[picked + j]);
      }
    }
  });
}

void reference_copy(const Context& /*context*/, const IndexArgs& args) {
  for_each_slice(args, [&](int64_t table, int64_t picked) {
    std::memcpy((args.out + table).data, (args.in + picked).data, args.inner * element_size(args.in.dtype));
  });
}

// clang-format off
constexpr Variant<IndexArgs> kSelectVariants[] = {
    WICK_GPU_VARIANT(kCuda, cuda::index_select)
    WICK_SIMD_VARIANT(index_select)
    {Backend::kReference, reference_select}};

constexpr Variant<IndexArgs> kAddVariants[] = {
    WICK_GPU_VARIANT(kCuda, cuda::index_add)
    WICK_SIMD_VARIANT(index_add, [](const IndexArgs& args) { return fits_float32(args.in.dtype); })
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
