// The integer product, for one token or a whole prompt.
//
// The weights stay and the tokens move: a step of a panel is unpacked into registers once, and meets up to 64 tokens,
// whose sums wait in the L1 cache. A result is a chain of the same few operations for each step, whatever the number
// of tokens and the instruction set, so all of them give the same bits. The few steps with an outlier have a second
// term, and those end the chain.
#include "kernels/gemm/epilogue_simd.h"
#include "kernels/gemm/lookahead_simd.h"
#include "kernels/quantized/activations_simd.h"
#include "kernels/quantized/unpack_simd.h"
#include "kernels/quantized/variants.h"

namespace wick::kernels::WICK_ISA {
namespace {

constexpr int64_t kTileTokens = 64;
constexpr int kMostTogether = 4;  // tokens in one pass over the registers
constexpr int64_t kAheadBytes = 4096;
constexpr int64_t kTaskWork = 1 << 17;  // weights times tokens

// One step of some vectors of rows, as a kind of dot product takes it.
template <class F, class Dot>
struct Step {
  static constexpr bool kIsWhole = requires { &Dot::add; };
  static constexpr bool kIsSigned = F::kLevelBits == 8 && Dot::kSignsBytes;
  static constexpr int kParts = F::kLevelBits == 8 && !kIsSigned && !kIsWhole ? 2 : 1;  // of a level: its nibbles
  static constexpr int kRun = kIsSigned ? 1 : 128 >> F::kLevelBits / kParts;  // the pairs that 16 bits can sum
  static constexpr int kVectors = kLanes == 16 ? 2 : 1;  // of rows, whose levels take half of the registers
  static constexpr int kTokens =
      kIsWhole ? kMostTogether : 2;  // whose chains of dot products hide each other's latency

  WICK_INLINE Step(const uint8_t* panel, int64_t step, int64_t row) {
    using At = PanelBlock<F>;
    WICK_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      weights[v].read(panel + step / At::kSteps * At::kBytes, step % At::kSteps, row + v * kLanes);
      WICK_UNROLL
      for (int q = 0; q < kQuads; ++q) {
        const Bits all = weights[v].levels[q];
        levels[v][q] = kIsSigned ? all ^ Bits(0x80808080U) : kParts == 2 ? all & Bits(0x0f0f0f0fU) : all;
        if constexpr (kParts == 2) levels[kVectors + v][q] = (all >> 4U) & Bits(0x0f0f0f0fU);
      }
    }
  }

  // Adds it for some tokens to their sums, which are [tokens, kPanelRows].
  template <int Tokens>
  WICK_INLINE void add(const Activations* x, float* sums) const {
    constexpr int kGroupQuads = F::kGroup / 4;
    const auto each = [](int count, auto body) {
      WICK_UNROLL
      for (int t = 0; t < Tokens; ++t) {
        WICK_UNROLL
        for (int v = 0; v < count; ++v) body(t, v);
      }
    };
    WICK_UNROLL
    for (int g = 0; g < kStep / F::kGroup; ++g) {
      const auto start = [&](int t) { return Bits(kIsSigned ? 0 : x[t].starts[g]); };
      Bits dots[Tokens][kVectors];
      Bits pairs[Tokens][kParts * kVectors];
      WICK_UNROLL
      for (int i = 0; i < kGroupQuads; ++i) {
        const int q = g * kGroupQuads + i;
        each(kParts * kVectors, [&](int t, int v) {
          if constexpr (kIsWhole) {
            dots[t][v] = Dot::add(i == 0 ? start(t) : dots[t][v], levels[v][q], x[t].codes, q);
          } else {
            const Bits next = Dot::pairs(levels[v][q], quad_at(x[t].codes, q));
            pairs[t][v] = i % kRun == 0 ? next : Dot::add_pairs(pairs[t][v], next);
          }
        });
        if constexpr (!kIsWhole) {
          each((i + 1) % kRun == 0 ? kVectors : 0, [&](int t, int v) {
            dots[t][v] = (i < kRun ? start(t) : dots[t][v]) + Dot::widen(pairs[t][v]);
            if constexpr (kParts == 2) dots[t][v] = dots[t][v] + Dot::widen(pairs[t][kVectors + v], 16);
          });
        }
      }
      each(kVectors, [&](int t, int v) {
        float* at = sums + t * kPanelRows + v * kLanes;
        Vec sum = fma(to_float(dots[t][v]), weights[v].scales[g] * Vec(x[t].scale), load(at));
        if constexpr (F::kHasMinimum) sum = fma(weights[v].minimum, Vec(x[t].total), sum);
        store(at, sum);
      });
    }
  }

  Unpacked<F> weights[kVectors];
  Bits levels[kParts * kVectors][kQuads];
};

// Adds the products of some steps of a panel with some tokens, which are [end - begin, tokens]. With a constant for
// `tokens`, the compiler uses each vector as soon as it is unpacked.
template <class F, class Dot, bool IsSingle>
[[gnu::flatten]] void add_panel(const uint8_t* panel, int64_t begin, int64_t end, const Activations* x, int64_t tokens,
                                float* sums) {
  using S = Step<F, Dot>;
  constexpr int kShare = PanelBlock<F>::kBytes / PanelBlock<F>::kSteps;
  for (int64_t step = begin; step < end; ++step, x += tokens) {
    WICK_UNROLL
    for (int at = 0; at < kShare; at += kCacheLine) fetch(panel, step * kShare + kAheadBytes + at);
#pragma GCC unroll 1
    for (int64_t row = 0; row < kPanelRows; row += S::kVectors * kLanes) {
      const S weights(panel, step, row);
      if constexpr (IsSingle) {
        weights.template add<1>(x, sums + row);
      } else {
        int64_t t = 0;
#pragma GCC unroll 1
        for (; t + S::kTokens <= tokens; t += S::kTokens)
          weights.template add<S::kTokens>(x + t, sums + t * kPanelRows + row);
#pragma GCC unroll 1
        for (; t < tokens; ++t) weights.template add<1>(x + t, sums + t * kPanelRows + row);
      }
    }
  }
}

// What depends on the format.
struct Plan {
  using AddPanel = void (*)(const uint8_t*, int64_t, int64_t, const Activations*, int64_t, float*);
  AddPanel add_panel;
  AddPanel add_single;  // for one token
  int groups;
  int zero;
};

// A float that took all steps of a long row would drift, so each run of them is summed apart.
void add_runs(const Plan& plan, const uint8_t* panel, int64_t steps, const Activations* x, int64_t tokens,
              float* sums) {
  constexpr int64_t kRunSteps = 128;
  plan.add_panel(panel, 0, smaller(kRunSteps, steps), x, tokens, sums);
  for (int64_t step = kRunSteps; step < steps; step += kRunSteps) {
    alignas(kCacheLine) float run[kTileTokens * kPanelRows];
    std::memset(run, 0, tokens * kPanelRows * sizeof(float));
    plan.add_panel(panel, step, smaller(step + kRunSteps, steps), x + step * tokens, tokens, run);
    for (int64_t i = 0; i < tokens * kPanelRows; i += kLanes) store(sums + i, load(sums + i) + load(run + i));
  }
}

// Adds one token's remainders to its sums. They are small, so they are summed apart.
WICK_INLINE void add_remainders(const Plan& plan, const uint8_t* panel, const Remainder* list, float* sums) {
  if (list->step < 0) return;
  alignas(kCacheLine) float run[kPanelRows] = {};
  for (; list->step >= 0; ++list) plan.add_single(panel, list->step, list->step + 1, &list->rounded, 1, run);
  for (int64_t i = 0; i < kPanelRows; i += kLanes) store(sums + i, load(sums + i) + load(run + i));
}

void multiply(const Context& context, const QuantizedGemmArgs& given, const Plan& plan) {
  const GemmArgs& args = given.product;
  if (args.m == 0 || args.n == 0) return;
  const int64_t steps = args.k / kStep;
  const int64_t tile = smaller(args.m, round_up(ceil_div(args.m, ceil_div(args.m, kTileTokens)), kMostTogether));
  const auto tokens_from = [&](int64_t first) { return smaller(tile, args.m - first); };

  const Scratch<Activations> rounded(context, args.m * steps);
  const Scratch<Remainder> remainders(context, args.m * (steps + 1));  // a list for each token, which is mostly empty
  context.parallel_ranges(args.m, rows_per_task(args.k), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t first = i / tile * tile;
      round_row(args.a.values + i * args.a.row_stride, steps, plan.groups, plan.zero,
                rounded.data() + first * steps + (i - first), tokens_from(first), remainders.data() + i * (steps + 1));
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
      const uint8_t* panel = static_cast<const uint8_t*>(args.b.values.data) + column / kPanelRows * bytes;
      add_runs(plan, panel, steps, rounded.data() + first * steps, tokens, sums);
      for (int64_t t = 0; t < tokens; ++t)
        add_remainders(plan, panel, remainders.data() + (first + t) * (steps + 1), sums + t * kPanelRows);
      finish_rows(args, sums, kPanelRows, first * args.n + column, tokens, count);
    }
  });
}

template <class Dot>
Plan plan_for(const QuantizedGemmArgs& args) {
  return with_format(args.format, [&]<class F>(F) {
    const Plan::AddPanel single = add_panel<F, Dot, true>;
    return Plan{args.product.m == 1 ? single : add_panel<F, Dot, false>, single, kStep / F::kGroup, F::kZero};
  });
}

}  // namespace

void quantized_gemm_dot(const Context& context, const QuantizedGemmArgs& args) {
  multiply(context, args, plan_for<WholeDot>(args));
}

#if !defined(WICK_ISA_avx512)
void quantized_gemm(const Context& context, const QuantizedGemmArgs& args) {
  multiply(context, args, plan_for<PairDot>(args));
}
#endif

}  // namespace wick::kernels::WICK_ISA
