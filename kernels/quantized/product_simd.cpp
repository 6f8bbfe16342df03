// The integer product, for one token or a whole prompt.
//
// The weights stay and the tokens move: a step of a panel is unpacked into registers once, and meets up to 64 tokens,
// whose sums wait in the L1 cache. A result is a chain of the same few operations for each step, whatever the number
// of tokens and the instruction set, so all of them give the same bits.
#include "kernels/gemm/epilogue_simd.h"
#include "kernels/gemm/lookahead_simd.h"
#include "kernels/gemm/pack_simd.h"
#include "kernels/quantized/unpack_simd.h"
#include "kernels/quantized/variants.h"

namespace wick::kernels::WICK_ISA {
namespace {

constexpr int64_t kTileTokens = 64;
constexpr int kVectors = kLanes == 16 ? 2 : 1;  // of rows, whose levels take half of the registers
constexpr int kTogether = 4;                    // tokens, whose chains of dot products hide each other's latency
constexpr int64_t kAheadBytes = 4096;
constexpr int64_t kTaskWork = 1 << 17;  // weights times tokens

// One step of one token, rounded to 8 bits.
struct Activations {
  uint8_t codes[kStep];  // signed
  uint32_t starts[2];    // for each group: its codes' sum, times what the levels are too high by, negated
  float scale;
  float total;  // the sum of the values, which a minimum multiplies
};

// Rounds a row, whose steps are `stride` apart in the result.
void round_row(Input row, int64_t steps, int groups, int zero, Activations* to, int64_t stride) {
  constexpr int kParts = kStep / kLanes;
  for (int64_t step = 0; step < steps; ++step, to += stride) {
    Vec values[kParts];
    Vec largest(0);
    WICK_UNROLL
    for (int i = 0; i < kParts; ++i) {
      values[i] = load(row, step * kStep + i * kLanes);
      largest = max(largest, min(abs(values[i]), Vec(kInfinity)));  // NaN counts as infinite
    }
    const ActivationScale rounding(max_lanes(largest));
    Vec halves[2] = {Vec(0), Vec(0)};
    WICK_UNROLL
    for (int i = 0; i < kParts; ++i) {
      const Vec codes = nearbyint(values[i] * Vec(rounding.inverse));
      store_bytes(to->codes + i * kLanes, to_integer(codes) & Bits(255U));
      halves[2 * i / kParts] += codes;
    }
    to->scale = rounding.scale;
    for (int g = 0; g < groups; ++g) {
      const float sum = sum_lanes(groups == 1 ? halves[0] + halves[1] : halves[g]);
      to->starts[g] = sum == sum ? -zero * static_cast<int>(sum) : 0;  // NOLINT(misc-redundant-expression)
      to->total = sum * rounding.scale;
    }
  }
}

template <class F, class Dot>
constexpr bool kIsSigned = F::kLevelBits == 8 && Dot::kSignsBytes;

WICK_INLINE Bits quad_at(const Activations& x, int q) {
  uint32_t quad = 0;
  std::memcpy(&quad, x.codes + 4 * q, sizeof quad);
  return Bits(quad);
}

// Adds one step of some tokens to their sums, which are [tokens, kPanelRows].
template <class F, class Dot, int Tokens>
WICK_INLINE void add_step(const Unpacked<F> (&weights)[kVectors], const Activations* x, float* sums) {
  constexpr int kGroupQuads = F::kGroup / 4;
  const auto each = [](auto body) {
    WICK_UNROLL
    for (int t = 0; t < Tokens; ++t) {
      WICK_UNROLL
      for (int v = 0; v < kVectors; ++v) body(t, v);
    }
  };
  WICK_UNROLL
  for (int g = 0; g < kStep / F::kGroup; ++g) {
    Bits dots[Tokens][kVectors];
    Bits pairs[Tokens][kVectors];
    each([&](int t, int v) { dots[t][v] = Bits(kIsSigned<F, Dot> ? 0 : x[t].starts[g]); });
    WICK_UNROLL
    for (int q = g * kGroupQuads; q < (g + 1) * kGroupQuads; ++q) {
      each([&](int t, int v) {
        if constexpr (requires { &Dot::add; }) {
          dots[t][v] = Dot::add(dots[t][v], weights[v].levels[q], quad_at(x[t], q));
        } else {
          constexpr int kRun = F::kLevelBits == 8 ? 1 : 128 >> F::kLevelBits;  // the pairs that 16 bits can sum
          const Bits next = Dot::template pairs<F::kLevelBits>(weights[v].levels[q], quad_at(x[t], q));
          pairs[t][v] = q % kRun == 0 ? next : Dot::add_pairs(pairs[t][v], next);
          if ((q + 1) % kRun == 0) dots[t][v] = dots[t][v] + Dot::widen(pairs[t][v]);
        }
      });
    }
    each([&](int t, int v) {
      float* at = sums + t * kPanelRows + v * kLanes;
      Vec sum = fma(to_float(dots[t][v]), weights[v].scales[g] * Vec(x[t].scale), load(at));
      if constexpr (F::kHasMinimum) sum = fma(weights[v].minimum, Vec(x[t].total), sum);
      store(at, sum);
    });
  }
}

// Adds the products of a panel with some tokens, which are [steps, tokens].
template <class F, class Dot>
[[gnu::flatten]] void add_panel(const uint8_t* panel, int64_t steps, const Activations* x, int64_t tokens,
                                float* sums) {
  using At = PanelBlock<F>;
  constexpr int kShare = At::kBytes / At::kSteps;
  constexpr int kTokens = requires { &Dot::add; }
  ? kTogether : 1;
  for (int64_t step = 0; step < steps; ++step, x += tokens) {
    WICK_UNROLL
    for (int at = 0; at < kShare; at += kCacheLine) fetch(panel, step * kShare + kAheadBytes + at);
#pragma GCC unroll 1
    for (int64_t row = 0; row < kPanelRows; row += kVectors * kLanes) {
      Unpacked<F> weights[kVectors];
      WICK_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        weights[v].read(panel + step / At::kSteps * At::kBytes, step % At::kSteps, row + v * kLanes);
        WICK_UNROLL
        for (Bits& levels : weights[v].levels) levels = kIsSigned<F, Dot> ? levels ^ Bits(0x80808080U) : levels;
      }
      int64_t t = 0;
      for (; kTokens > 1 && t + kTokens <= tokens; t += kTokens)
        add_step<F, Dot, kTokens>(weights, x + t, sums + t * kPanelRows + row);
#pragma GCC unroll 1
      for (; t < tokens; ++t) add_step<F, Dot, 1>(weights, x + t, sums + t * kPanelRows + row);
    }
  }
}

// What depends on the format.
struct Plan {
  void (*add_panel)(const uint8_t*, int64_t, const Activations*, int64_t, float*);
  int groups;
  int zero;
};

// A float that took all steps of a long row would drift, so each run of them is summed apart.
void add_runs(const Plan& plan, Quantization format, const uint8_t* panel, int64_t steps, const Activations* x,
              int64_t tokens, float* sums) {
  constexpr int64_t kRunSteps = 128;
  plan.add_panel(panel, smaller(kRunSteps, steps), x, tokens, sums);
  for (int64_t step = kRunSteps; step < steps; step += kRunSteps) {
    alignas(kCacheLine) float run[kTileTokens * kPanelRows];
    std::memset(run, 0, tokens * kPanelRows * sizeof(float));
    plan.add_panel(panel + panel_bytes(format, step * kStep), smaller(kRunSteps, steps - step), x + step * tokens,
                   tokens, run);
    for (int64_t i = 0; i < tokens * kPanelRows; i += kLanes) store(sums + i, load(sums + i) + load(run + i));
  }
}

void multiply(const Context& context, const QuantizedGemmArgs& given, const Plan& plan) {
  const GemmArgs& args = given.product;
  if (args.m == 0 || args.n == 0) return;
  const int64_t steps = args.k / kStep;
  const int64_t tile = smaller(args.m, round_up(ceil_div(args.m, ceil_div(args.m, kTileTokens)), kTogether));
  const auto tokens_from = [&](int64_t first) { return smaller(tile, args.m - first); };

  const Scratch<Activations> rounded(context, args.m * steps);
  context.parallel_ranges(args.m, rows_per_task(args.k), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t first = i / tile * tile;
      round_row(args.a.values + i * args.a.row_stride, steps, plan.groups, plan.zero,
                rounded.data() + first * steps + (i - first), tokens_from(first));
    }
  });

  const int64_t bytes = panel_bytes(given.format, args.k);
  const int64_t width = kPanelRows * ceil_div(kTaskWork, larger(1, kPanelRows * args.k * (tile + 3)));
  const int64_t parts = ceil_div(args.n, width);
  context.parallel_for(ceil_div(args.m, tile) * parts, [&](int64_t task, int /*worker*/) {
    const int64_t first = task / parts * tile;
    const int64_t tokens = tokens_from(first);
    const int64_t end = smaller(args.n, (task % parts + 1) * width);
    for (int64_t column = task % parts * width; column < end; column += kPanelRows) {
      const int64_t count = smaller(kPanelRows, end - column);
      alignas(kCacheLine) float sums[kTileTokens * kPanelRows];
      std::memset(sums, 0, kPanelRows * sizeof(float));
      if (args.bias) pack_bias(args, column, count, sums);
      for (int64_t i = kPanelRows; i < tokens * kPanelRows; i += kLanes) store(sums + i, load(sums + i % kPanelRows));
      add_runs(plan, given.format, static_cast<const uint8_t*>(args.b.values.data) + column / kPanelRows * bytes, steps,
               rounded.data() + first * steps, tokens, sums);
      finish_rows(args, sums, kPanelRows, first * args.n + column, tokens, count);
    }
  });
}

template <class Dot>
Plan plan_for(Quantization format) {
  return with_format(format, []<class F>(F) { return Plan{add_panel<F, Dot>, kStep / F::kGroup, F::kZero}; });
}

}  // namespace

void quantized_gemm_dot(const Context& context, const QuantizedGemmArgs& args) {
  multiply(context, args, plan_for<WholeDot>(args.format));
}

#if !defined(WICK_ISA_avx512)
void quantized_gemm(const Context& context, const QuantizedGemmArgs& args) {
  multiply(context, args, plan_for<PairDot>(args.format));
}
#endif

}  // namespace wick::kernels::WICK_ISA
