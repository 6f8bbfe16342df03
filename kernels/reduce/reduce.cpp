// The variants of the reductions, and their references.
#include "kernels/reduce/reduce.h"

#include <cmath>
#include <cstring>

#include "kernels/carry.h"

namespace wick::kernels {
namespace {

// Calls body(first element, output index) for each line of `size` elements, which lie `inner` apart.
template <class Args, class Body>
void for_each_line(const Context& context, const Args& args, const Body& body) {
  context.parallel_ranges(args.outer * args.inner, rows_per_task(args.size), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) body(args.in + (i / args.inner * args.size * args.inner + i % args.inner), i);
  });
}

void reference_sum(const Context& context, const SumArgs& args) {
  for_each_line(context, args, [&](Input line, int64_t out) {
    if (is_floating_point(line.dtype)) {
      CompensatedDouble total;
      for (int64_t i = 0; i < args.size; ++i) total += line[i * args.inner];
      args.out.set(out, total.value() / args.divisor);
    } else {
      uint64_t total = 0;  // unsigned, so that overflow wraps
      for (int64_t i = 0; i < args.size; ++i) total += line.integer(i * args.inner);
      args.out.set_integer(out, static_cast<int64_t>(total));
    }
  });
}

void reference_max(const Context& context, const MaxArgs& args) {
  for_each_line(context, args, [&](Input line, int64_t out) {
    const auto beats = [&](int64_t a, int64_t b) {
      if (!is_floating_point(line.dtype)) return line.integer(a) > line.integer(b);
      return line[a] > line[b] || (std::isnan(line[a]) && !std::isnan(line[b]));
    };
    int64_t best = 0;
    for (int64_t i = 1; i < args.size; ++i) {
      if (beats(i * args.inner, best * args.inner)) best = i;
    }
    args.indices[out] = best;
    std::memcpy((args.values + out).data, (line + best * args.inner).data, element_size(line.dtype));
  });
}

void reference_running_sum(const Context& context, const ScanArgs& args) {
  for_each_line(context, args, [&](Input line, int64_t number) {
    const Output out = args.out + (number / args.inner * args.size * args.inner + number % args.inner);
    double total = 0;
    uint64_t whole = 0;
    for (int64_t i = 0; i < args.size; ++i) {
      const int64_t at = (args.from_end ? args.size - 1 - i : i) * args.inner;
      if (is_floating_point(line.dtype)) {
        out.set(at, total += line[at]);
      } else {
        out.set_integer(at, static_cast<int64_t>(whole += line.integer(at)));
      }
    }
  });
}

// clang-format off
constexpr Variant<ScanArgs> kScanVariants[] = {
    WICK_GPU_VARIANT(kCuda, cuda::running_sum)
    WICK_SIMD_VARIANT(running_sum, [](const ScanArgs& args) { return fits_float32(args.in.dtype); })
    {Backend::kReference, reference_running_sum}};

constexpr Variant<SumArgs> kSumVariants[] = {
    WICK_GPU_VARIANT(kCuda, cuda::reduce_sum)
    WICK_SIMD_VARIANT(reduce_sum, [](const SumArgs& args) { return fits_float32(args.in.dtype); })
    {Backend::kReference, reference_sum}};

constexpr Variant<MaxArgs> kMaxVariants[] = {
    WICK_GPU_VARIANT(kCuda, cuda::reduce_max)
    WICK_SIMD_VARIANT(reduce_max, [](const MaxArgs& a) { return fits_float32(a.in.dtype) && a.inner == 1; })
    {Backend::kReference, reference_max}};
// clang-format on

}  // namespace

constinit const Kernel<ScanArgs> running_sum{"running_sum", kScanVariants};
constinit const Kernel<SumArgs> reduce_sum{"sum", kSumVariants};
constinit const Kernel<MaxArgs> reduce_max{"max", kMaxVariants};

}  // namespace wick::kernels
