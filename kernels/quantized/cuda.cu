// The quantized kernels on a GPU. A lane stands for a row of a panel, so a warp reads each field in one piece.
#include "kernels/cuda/rows.h"
#include "kernels/gemm/cuda_problem.h"
#include "kernels/quantized/variants.h"

namespace wick::kernels::cuda {
namespace {

static_assert(kPanelRows == kWarp && kStep == kWarp);
constexpr int kWarps = kBlock / kWarp;

// One step of one token, rounded to 8 bits.
struct alignas(16) Activations {
  WICK_DEVICE float value(int i) const { return scale * static_cast<int8_t>(quads[i / 4] >> i % 4 * 8); }

  int quads[kQuads];
  int sums[2];  // of the codes in each half
  float scale;
};

// Fills [tokens, steps]. Eight lanes share a step, and those past the last one only take part in the shuffles.
void round_rows(const Context& context, const GemmArgs& args, Activations* rounded) {
  const int64_t steps = args.k / kStep;
  const int64_t count = args.m * steps;
  launch(context, {ceil_div(count * kQuads, kBlock)}, [=, a = args.a] __device__() {
    const int64_t i = (block_number() * kBlock + thread_number()) / kQuads;
    const int q = thread_number() % kQuads;
    float values[4] = {};
    float largest = 0;
    WICK_UNROLL
    for (int j = 0; j < 4; ++j) {
      if (i < count) values[j] = load<float>(a.values, i / steps * a.row_stride + i % steps * kStep + 4 * q + j);
      largest = isnan(values[j]) ? INFINITY : fmax(largest, std::fabs(values[j]));
    }
    const ActivationScale rounding(fold_lanes<kQuads>(largest, Larger()));
    uint32_t quad = 0;
    int sum = 0;
    WICK_UNROLL
    for (int j = 0; j < 4; ++j) {
      const int code = rounding.inverse > 0 ? static_cast<int>(std::rint(values[j] * rounding.inverse)) : 0;
      quad |= (code & 255U) << 8 * j;
      sum += code;
    }
    sum = fold_lanes<kQuads / 2>(sum, Add());
    if (i >= count) return;
    rounded[i].quads[q] = static_cast<int>(quad);
    if (q % 4 == 0) rounded[i].sums[q / 4] = sum;
    if (q == 0) rounded[i].scale = rounding.scale;
  });
}

// Replaces each byte, which is below 16, by that entry of a table. __byte_perm picks among 8 bytes, by nibbles.
WICK_DEVICE uint32_t look_up(uint64_t low, uint64_t high, uint32_t bytes) {
  const uint32_t nibbles = __byte_perm(bytes | bytes >> 4U, 0, 0x4420);
  const auto among = [=](uint64_t eight) {
    return __byte_perm(static_cast<uint32_t>(eight), static_cast<uint32_t>(eight >> 32U), nibbles & 0x7777U);
  };
  return __byte_perm(among(low), among(high), 0x3210U | (nibbles >> 1U & 0x4444U));
}

// One step of one row, in registers.
template <class F>
struct Weights {
  using At = PanelBlock<F>;
  static constexpr int kGroups = kStep / F::kGroup;
  static constexpr int kZero = F::kLevelBits == 8 ? 0 : F::kZero;  // dp4a takes signed bytes, so these lose their 128

  WICK_DEVICE Weights(const uint8_t* panels, int64_t columns, int64_t row, int64_t step) {
    const uint8_t* block = panels + (row / kPanelRows * (columns / F::kValues) + step / At::kSteps) * At::kBytes;
    const auto lane = static_cast<int>(row % kPanelRows);
    const auto within = static_cast<int>(step % At::kSteps);
    const auto half_at = [=](int at) { return widen(reinterpret_cast<const uint16_t*>(block + at)[lane], kFloat16); };
    const auto factor = [=](int at, int group) {
      return static_cast<float>(static_cast<int8_t>(block[at + group * kPanelRows + lane]));
    };
    WICK_UNROLL
    for (int g = 0; g < kGroups; ++g) {
      scales[g] = half_at(At::kScale);
      if constexpr (F::kHasGroupScales) scales[g] *= factor(At::kScales, within * kGroups + g);
    }
    if constexpr (F::kHasMinimum) minimum = half_at(At::kMinimum);
    if constexpr (F::kHasMinimum && F::kHasGroupScales) minimum *= -factor(At::kMinimums, within);

    const uint32_t* planes = reinterpret_cast<const uint32_t*>(block + At::kCodes + within * At::kStepBytes) + lane;
    WICK_UNROLL
    for (int q = 0; q < kQuads; ++q) {
      uint32_t quad = quad_of<F::kBits>(q, [=](int i) { return planes[i * kPanelRows]; });
      if constexpr (F::kLevelBits != F::kBits) quad = look_up(F::kLowLevels, F::kHighLevels, quad);
      levels[q] = static_cast<int>(F::kLevelBits == 8 ? quad ^ 0x80808080U : quad);
    }
  }

  WICK_DEVICE float value(int i) const {
    const auto level = static_cast<int8_t>(levels[i / 4] >> i % 4 * 8);
    return fma(scales[i / F::kGroup], static_cast<float>(level - kZero), minimum);
  }

  // `sum` plus the dot product with a token's step.
  WICK_DEVICE float add_product(Activations x, float sum) const {
    constexpr int kGroupQuads = F::kGroup / 4;
    const int total = x.sums[0] + x.sums[1];
    WICK_UNROLL
    for (int g = 0; g < kGroups; ++g) {
      int dot = -kZero * (kGroups == 1 ? total : x.sums[g]);
      WICK_UNROLL
      for (int q = g * kGroupQuads; q < (g + 1) * kGroupQuads; ++q) dot = __dp4a(levels[q], x.quads[q], dot);
      sum = fma(static_cast<float>(dot), scales[g] * x.scale, sum);
    }
    if constexpr (F::kHasMinimum) sum = fma(minimum, static_cast<float>(total) * x.scale, sum);
    return sum;
  }

  int levels[kQuads];
  float scales[kGroups];
  float minimum = -0.0F;  // which leaves the sign of a zero as it is
};

struct Product : GemmProblem {
  Product(const GemmArgs& given, const Activations* tokens) : GemmProblem(given), rounded(tokens) {}

  template <class F>
  WICK_DEVICE Weights<F> weights(int64_t row, int64_t step) const {
    return {static_cast<const uint8_t*>(args.b.values.data), k, row, step};
  }
  WICK_DEVICE const Activations& activations(int64_t token, int64_t step) const {
    return rounded[token * (k / kStep) + step];
  }

  const Activations* rounded;
};

// The plain rung: a thread for each result.
template <class F>
void multiply_plainly(const Context& context, const Product& product) {
  for_each(context, product.m * product.n, [=] __device__(int64_t i) {
    const int64_t column = take(i, product.n);
    Accumulator<float> sum;
    for (int64_t step = 0; step < product.k / kStep; ++step)
      sum.add(product.weights<F>(column, step).add_product(product.activations(i, step), 0));
    product.finish(0, i, column, sum.value);
  });
}

// A block takes a slice of a panel, and `Tokens` tokens. Its warps take the steps in turn, and then add up their sums.
// Neighbouring blocks have the same weights, which the later ones so find in the L2 cache.
template <class F, int Tokens>
void launch_panels(const Context& context, const Product& product, Slices<float> slices) {
  static_assert(Tokens <= kWarps);
  using Sums = float[kWarps][Tokens][kPanelRows];
  const int64_t tiles = ceil_div(product.m, Tokens);
  const int64_t panels = ceil_div(product.n, kPanelRows);
  launch<Tokens == 1 ? kManyRegisters : kFewRegisters>(
      context, {tiles * panels * slices.count, kBlock, sizeof(Sums)}, [=] __device__() {
        constexpr int kTogether = Tokens == 1 ? 4 : 1;  // steps whose loads wait for memory at the same time
        int64_t slice = block_number();
        const int64_t token = take(slice, tiles) * Tokens;
        const int64_t column = take(slice, panels) * kPanelRows;
        const int64_t end = smaller(product.k, (slice + 1) * slices.depth) / kStep;

        float sums[Tokens] = {};
        const auto add = [&](int64_t step) {
          const Weights<F> weights = product.weights<F>(column + lane_number(), step);
          WICK_UNROLL
          for (int t = 0; t < Tokens; ++t) {
            if (t == 0 || token + t < product.m)
              sums[t] = weights.add_product(product.activations(token + t, step), sums[t]);
          }
        };
        int64_t step = slice * slices.depth / kStep + warp_number();
        WICK_KEEP_LOOP
        for (; kTogether > 1 && step + (kTogether - 1) * kWarps < end; step += kTogether * kWarps) {
          WICK_UNROLL
          for (int i = 0; i < kTogether; ++i) add(step + i * kWarps);
        }
        WICK_KEEP_LOOP
        for (; step < end; step += kWarps) add(step);

        auto& of_warps = shared<Sums>();
        WICK_UNROLL
        for (int t = 0; t < Tokens; ++t) of_warps[warp_number()][t][lane_number()] = sums[t];
        __syncthreads();
        if (warp_number() >= Tokens) return;
        float sum = 0;
        for (const auto& part : of_warps) sum += part[warp_number()][lane_number()];
        slices.deliver(product, {0, token, column, slice}, warp_number(), lane_number(), sum);
      });
}

// Few long rows are cut into slices too, to fill the GPU. The cuts do not depend on the tokens, so neither do the bits.
template <class F>
void multiply_panels(const Context& context, const Product& product) {
  constexpr int64_t kShortRow = 1024;  // less work than a second launch
  const int64_t blocks = product.k <= kShortRow ? INT32_MAX : ceil_div(product.n, kPanelRows);
  run_sliced(context, product, blocks, product.m == 1 ? launch_panels<F, 1> : launch_panels<F, kWarps>);
}

// A warp reads a step of 32 rows, and turns it round in shared memory, so that it writes neighbouring values too.
template <class F>
void write_values(const Context& context, const DequantizeArgs& args) {
  using Squares = float[kWarps][kPanelRows][kStep + 1];  // the gap spreads a column over the banks
  const int64_t steps = args.columns / kStep;
  const int64_t squares = ceil_div(args.count, kPanelRows) * steps;
  launch(context, {ceil_div(squares, kWarps), kBlock, sizeof(Squares)}, [=] __device__() {
    const int64_t number = block_number() * kWarps + warp_number();
    if (number >= squares) return;
    const int64_t first = number / steps * kPanelRows;
    const int64_t step = number % steps;
    auto& square = shared<Squares>()[warp_number()];
    if (const int64_t i = first + lane_number(); i < args.count) {
      const Weights<F> weights(args.panels, args.columns, args.rows != nullptr ? args.rows[i] : i, step);
      WICK_UNROLL
      for (int j = 0; j < kStep; ++j) square[lane_number()][j] = weights.value(j);
    }
    __syncwarp();
    WICK_KEEP_LOOP
    for (int i = 0; i < smaller(kPanelRows, args.count - first); ++i)
      store(args.values, (first + i) * args.columns + step * kStep + lane_number(), square[i][lane_number()]);
  });
}

// The float product of the rounded activations with a strip of widened rows at a time.
void multiply_widened(const Context& context, const Product& product, Quantization format) {
  constexpr int64_t kStripRows = 4096;
  const int64_t m = product.m;
  const int64_t k = product.k;
  const int64_t most = smaller(product.n, kStripRows);
  const Scratch<float> scratch(context, round_up(m * k, kBlock) + round_up(most * k, kBlock) + m * most);
  float* tokens = scratch.data();
  float* strip = tokens + round_up(m * k, kBlock);
  float* sums = strip + round_up(most * k, kBlock);

  const Activations* rounded = product.rounded;
  for_each(context, m * k,
           [=] __device__(int64_t i) { tokens[i] = rounded[i / kStep].value(static_cast<int>(i % kStep)); });
  const auto* panels = static_cast<const uint8_t*>(product.args.b.values.data);
  for (int64_t first = 0; first < product.n; first += kStripRows) {
    const int64_t count = smaller(kStripRows, product.n - first);
    dequantize(context, {format, panels + first / kPanelRows * panel_bytes(format, k), k, count, nullptr, {strip}});
    kernels::gemm(context, {.m = m, .n = count, .k = k, .a = {{tokens}, k, 1}, .b = {{strip}, 1, k}, .c = {sums}});
    for_each(context, m * count,
             [=] __device__(int64_t i) { product.finish(0, i / count, first + i % count, sums[i]); });
  }
}

// Rounds the activations, and calls multiply(product).
template <class Multiply>
void with_rounded(const Context& context, const GemmArgs& args, const Multiply& multiply) {
  const Scratch<Activations> rounded(context, args.m * (args.k / kStep));
  round_rows(context, args, rounded.data());
  multiply(Product(args, rounded.data()));
}

}  // namespace

void quantized_gemm(const Context& context, const QuantizedGemmArgs& args) {
  const auto multiply = with_format(args.format, []<class F>(F) { return &multiply_plainly<F>; });
  with_rounded(context, args.product, [&](const Product& product) { multiply(context, product); });
}

void quantized_gemm_panels(const Context& context, const QuantizedGemmArgs& args) {
  const auto multiply = with_format(args.format, []<class F>(F) { return &multiply_panels<F>; });
  with_rounded(context, args.product, [&](const Product& product) { multiply(context, product); });
}

void quantized_gemm_widened(const Context& context, const QuantizedGemmArgs& args) {
  with_rounded(context, args.product, [&](const Product& product) { multiply_widened(context, product, args.format); });
}

void dequantize(const Context& context, const DequantizeArgs& args) {
  with_format(args.format, []<class F>(F) { return &write_values<F>; })(context, args);
}

}  // namespace wick::kernels::cuda
