// Widens a vector of rows at a time, and transposes the result, since a lane is a row.
#include "kernels/quantized/unpack_simd.h"
#include "kernels/quantized/variants.h"

namespace wick::kernels::WICK_ISA {
namespace {

// Writes the rows of lanes `first` to `end`, for one step. They are `stride` apart.
[[gnu::noinline]] void write_step(const Bits* levels, const Vec* scales, int group, Vec minimum, float zero,
                                  int64_t first, int64_t end, Output to, int64_t stride) {
  for (int column = 0; column < kStep; column += kLanes) {
    Vec square[kLanes];
    const Vec scale = scales[column / group];
    WICK_UNROLL
    for (int i = 0; i < kLanes; ++i) {
      const Bits level = (levels[(column + i) / 4] >> static_cast<unsigned>(i % 4 * 8)) & Bits(255U);
      square[i] = fma(scale, to_float(level) - Vec(zero), minimum);
    }
    transpose(square);
    for (int64_t lane = first; lane < end; ++lane) store(to, (lane - first) * stride + column, square[lane]);
  }
}

// So many rows from `row` on, which are in one vector.
template <class F>
void write_rows(const DequantizeArgs& args, int64_t row, int64_t count, Output to) {
  using At = PanelBlock<F>;
  const uint8_t* panel = args.panels + row / kPanelRows * (args.columns / F::kValues) * At::kBytes;
  const int64_t lane = row % kLanes;
  for (int64_t step = 0; step < args.columns / kStep; ++step) {
    Unpacked<F> weights;
    weights.read(panel + step / At::kSteps * At::kBytes, step % At::kSteps, row % kPanelRows - lane);
    const Vec minimum = F::kHasMinimum ? weights.minimum : Vec(-0.0F);  // which keeps the sign of a zero
    write_step(weights.levels, weights.scales, F::kGroup, minimum, F::kZero, lane, lane + count, to + step * kStep,
               args.columns);
  }
}

}  // namespace

void dequantize(const Context& context, const DequantizeArgs& args) {
  const auto write = with_format(args.format, []<class F>(F) { return &write_rows<F>; });
  context.parallel_ranges(args.count, kLanes, [&](int64_t begin, int64_t end) {
    if (args.rows == nullptr) return write(args, begin, end - begin, args.values + begin * args.columns);
    for (int64_t i = begin; i < end; ++i) write(args, args.rows[i], 1, args.values + i * args.columns);
  });
}

}  // namespace wick::kernels::WICK_ISA
