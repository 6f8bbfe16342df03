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
  bool has_outlier;  // and so a remainder
};

// Rounds a step of a token or its remainder, or does nothing if there is no place for it. Eight lanes share it, and the
// whole warp calls.
template <bool IsRemainder = false>
WICK_DEVICE void round_step(const Matrix& a, int64_t token, int64_t step, Activations* rounded) {
  const int q = thread_number() % kQuads;
  float values[4] = {};
  float largest = 0;
  WICK_UNROLL
  for (int j = 0; j < 4; ++j) {
    if (rounded != nullptr) values[j] = load<float>(a.values, token * a.row_stride + step * kStep + 4 * q + j);
  }
  WICK_UNROLL
  for (const float value : values) largest = isnan(value) ? INFINITY : fmax(largest, std::fabs(value));
  const ActivationScale rounding(fold_lanes<kQuads>(largest, Larger()));
  uint32_t quad = 0;
  int sum = 0;
  int swamped = 0;
  WICK_UNROLL
  for (int j = 0; j < 4; ++j) {
    const float scaled = rounding.inverse > 0 ? values[j] * rounding.inverse : 0;
    const float nearest = std::rint(scaled);
    const auto code = static_cast<int>(IsRemainder ? std::rint((scaled - nearest) * kRemainderLevels) : nearest);
    quad |= (code & 255U) << 8 * j;
    sum += code;
    swamped += scaled != 0 && std::fabs(scaled) < 1 ? 1 : 0;
  }
  sum = fold_lanes<kQuads / 2>(sum, Add());
  if constexpr (!IsRemainder) swamped = fold_lanes<kQuads>(swamped, Add());
  if (rounded == nullptr) return;
  rounded->quads[q] = static_cast<int>(quad);
  if (q % 4 == 0) rounded->sums[q / 4] = sum;
  if (q != 0) return;
  rounded->scale = IsRemainder ? rounding.scale / kRemainderLevels : rounding.scale;
  rounded->has_outlier = !IsRemainder && swamped >= kSwampedValues;
}

// Fills [2, tokens, steps]: the steps, and then their remainders.
void round_rows(const Context& context, const GemmArgs& args, Activations* rounded) {
  const int64_t steps = args.k / kStep;
  const int64_t count = args.m * steps;
  launch(context, {ceil_div(count * kQuads, kBlock)}, [=, a = args.a] __device__() {
    const int64_t i = (block_number() * kBlock + thread_number()) / kQuads;
    round_step(a, i / steps, i % steps, i < count ? rounded + i : nullptr);
    round_step<true>(a, i / steps, i % steps, i < count ? rounded + count + i : nullptr);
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
  WICK_DEVICE const Activations& remainder(int64_t token, int64_t step) const { return activations(m + token, step); }

  const Activations* rounded;
};

// The plain rung: a thread for each result.
template <class F>
void multiply_plainly(const Context& context, const Product& product) {
  for_each(context, product.m * product.n, [=] __device__(int64_t i) {
    const int64_t column = take(i, product.n);
    Accumulator<float> sum;
    for (int64_t step = 0; step < product.k / kStep; ++step) {
      const Weights<F> weights = product.weights<F>(column, step);
      const Activations& x = product.activations(i, step);
      sum.add(weights.add_product(x, x.has_outlier ? weights.add_product(product.remainder(i, step), 0) : 0));
    }
    product.finish(0, i, column, sum.value);
  });
}

constexpr int kHeldSteps = 64;

template <int Tokens>
union PanelMemory {
  Activations rounded[Tokens][kHeldSteps];
  float sums[kWarps][Tokens][kPanelRows];
};

// Adds the remainders of a warp's steps, in a stretch that starts at `first`. No other warp reads those steps, so a
// remainder can take the place of its own.
template <class F, int Tokens>
WICK_DEVICE void add_remainders(const Product& product, const Work& work, int64_t first, int steps, int tokens,
                                float (&sums)[Tokens]) {
  WICK_KEEP_LOOP
  for (int step = warp_number(); step < steps; step += kWarps) {
    WICK_KEEP_LOOP
    for (int token = 0; token < tokens; ++token) {
      Activations& x = shared<PanelMemory<Tokens>>().rounded[token][step];
      if (!x.has_outlier) continue;
      __syncwarp();
      round_step<true>(product.args.a, work.row + token, first + step, lane_number() < kQuads ? &x : nullptr);
      __syncwarp();
      const float term = product.weights<F>(work.column + lane_number(), first + step).add_product(x, 0);
      WICK_UNROLL
      for (int t = 0; t < Tokens; ++t) sums[t] = t == token ? sums[t] + term : sums[t];  // an index would spill them
    }
  }
}

// A block takes a slice of a panel, and `Tokens` tokens. It rounds those itself, a stretch at a time, which costs less
// than a launch for that would. Its warps take the steps in turn, and then add up their sums.
template <class F, int Tokens>
WICK_DEVICE void multiply_panel(const Product& product, const Slices<float>& slices, const Work& work) {
  constexpr int kTogether = Tokens == 1 ? 4 : 1;  // steps whose loads wait for memory at the same time
  auto& memory = shared<PanelMemory<Tokens>>();
  const auto tokens = static_cast<int>(smaller(Tokens, product.m - work.row));
  float sums[Tokens] = {};
  WICK_KEEP_LOOP
  for (int64_t first = work.begin / kStep; first < work.end / kStep; first += kHeldSteps) {
    const auto steps = static_cast<int>(smaller(kHeldSteps, work.end / kStep - first));
    WICK_KEEP_LOOP
    for (int of_warp = warp_number() * kWarp / kQuads; of_warp < tokens * steps; of_warp += kBlock / kQuads) {
      const int at = of_warp + lane_number() / kQuads;
      round_step(product.args.a, work.row + at / steps, first + at % steps,
                 at < tokens * steps ? &memory.rounded[at / steps][at % steps] : nullptr);
    }
    __syncthreads();
    WICK_KEEP_LOOP
    for (int start = warp_number(); start < steps; start += kTogether * kWarps) {
      WICK_UNROLL
      for (int i = 0; i < kTogether; ++i) {
        const int step = start + i * kWarps;
        const int valid = step < steps ? step : start;  // a branch would hold the loads back
        const Weights<F> weights = product.weights<F>(work.column + lane_number(), first + valid);
        WICK_UNROLL
        for (int t = 0; t < Tokens; ++t) {
          if (t > 0 && t >= tokens) break;
          const float sum = weights.add_product(memory.rounded[t][valid], sums[t]);
          sums[t] = step < steps ? sum : sums[t];
        }
      }
    }
    add_remainders<F>(product, work, first, steps, tokens, sums);
    __syncthreads();
  }

  WICK_UNROLL
  for (int t = 0; t < Tokens; ++t) memory.sums[warp_number()][t][lane_number()] = sums[t];
  __syncthreads();
  if (warp_number() >= Tokens) return;
  float sum = 0;
  for (const auto& part : memory.sums) sum += part[warp_number()][lane_number()];
  slices.deliver(product, work, warp_number(), lane_number(), sum);
}

// Neighbouring blocks have the same weights, which the later ones so find in the L2 cache.
template <class F, int Tokens>
void launch_panels(const Context& context, const Product& product, Slices<float> slices) {
  static_assert(Tokens <= kWarps);
  const int64_t tiles = ceil_div(product.m, Tokens);
  const int64_t panels = ceil_div(product.n, kPanelRows);
  launch<kManyRegisters>(
      context, {tiles * panels * slices.count, kBlock, sizeof(PanelMemory<Tokens>)}, [=] __device__() {
        int64_t slice = block_number();
        const int64_t token = take(slice, tiles) * Tokens;
        const int64_t column = take(slice, panels) * kPanelRows;
        const int64_t begin = slice * slices.depth;
        multiply_panel<F, Tokens>(product, slices,
                                  {0, token, column, slice, begin, smaller(product.k, begin + slices.depth)});
      });
}

// Few long rows are cut into slices too, to fill the GPU. The cuts do not depend on the tokens, so neither do the bits.
template <class F>
void multiply_panels(const Context& context, const Product& product) {
  const bool is_short = product.k <= kHeldSteps * kStep;  // and less work than a second launch
  const int64_t blocks = is_short ? INT32_MAX : ceil_div(product.n, kPanelRows);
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
  for_each(context, m * k, [=] __device__(int64_t i) {
    const Activations& x = rounded[i / kStep];
    const auto within = static_cast<int>(i % kStep);
    tokens[i] = x.value(within) + (x.has_outlier ? rounded[(m * k + i) / kStep].value(within) : 0);
  });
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
  const Scratch<Activations> rounded(context, 2 * args.m * (args.k / kStep));
  round_rows(context, args, rounded.data());
  multiply(Product(args, rounded.data()));
}

}  // namespace

void quantized_gemm(const Context& context, const QuantizedGemmArgs& args) {
  const auto multiply = with_format(args.format, []<class F>(F) { return &multiply_plainly<F>; });
  with_rounded(context, args.product, [&](const Product& product) { multiply(context, product); });
}

void quantized_gemm_panels(const Context& context, const QuantizedGemmArgs& args) {
  with_format(args.format, []<class F>(F) { return &multiply_panels<F>; })(context, Product(args.product, nullptr));
}

void quantized_gemm_widened(const Context& context, const QuantizedGemmArgs& args) {
  with_rounded(context, args.product, [&](const Product& product) { multiply_widened(context, product, args.format); });
}

void dequantize(const Context& context, const DequantizeArgs& args) {
  with_format(args.format, []<class F>(F) { return &write_values<F>; })(context, args);
}

}  // namespace wick::kernels::cuda
