// SIMD running sums. A running sum cannot be a tree, so it carries more than float32's digits along.
#include "kernels/reduce/reduce.h"
#include "kernels/simd/compensated.h"

namespace wick::kernels::WICK_ISA {
namespace {

constexpr int64_t kStripWidth = 1024;

// One row: vectors convert, and a double adds.
void scan_row(Input in, Output out, int64_t size, bool from_end) {
  float values[kStripWidth];
  double total = 0;
  for (int64_t done = 0; done < size; done += kStripWidth) {
    const int64_t count = smaller(kStripWidth, size - done);
    const int64_t first = from_end ? size - done - count : done;
    for_each_vector(count, [&](int64_t i, int64_t n) { store(values + i, load(in, first + i, n)); });
    for (int64_t i = 0; i < count; ++i) {
      float& value = values[from_end ? count - 1 - i : i];
      total += value;
      value = static_cast<float>(total);
    }
    for_each_vector(count, [&](int64_t i, int64_t n) { store(out, first + i, load(values + i), n); });
  }
}

// A strip of columns, one in each lane.
void scan_columns(const ScanArgs& args, int64_t first, int64_t columns) {
  float totals[kStripWidth] = {};
  float errors[kStripWidth] = {};
  for (int64_t r = 0; r < args.size; ++r) {
    const int64_t start = first + (args.from_end ? args.size - 1 - r : r) * args.inner;
    for_each_vector(columns, [&, in = args.in + start, out = args.out + start](int64_t i, int64_t n) {
      Compensated total = {load(totals + i), load(errors + i)};
      total += load(in, i, n);
      store(errors + i, total.excess);
      store(totals + i, total.sum);
      store(out, i, total.sum, n);
    });
  }
}

}  // namespace

void running_sum(const Context& context, const ScanArgs& args) {
  const int64_t strips = ceil_div(args.inner, kStripWidth);
  const int64_t grain = rows_per_task(args.size * smaller(args.inner, kStripWidth));
  context.parallel_ranges(args.outer * strips, grain, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t column = i % strips * kStripWidth;
      const int64_t first = i / strips * args.size * args.inner + column;
      if (args.inner == 1) {
        scan_row(args.in + first, args.out + first, args.size, args.from_end);
      } else {
        scan_columns(args, first, smaller(kStripWidth, args.inner - column));
      }
    }
  });
}

}  // namespace wick::kernels::WICK_ISA
