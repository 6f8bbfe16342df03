// Checks the reference attention against worked examples and finite differences, and every other variant against it.
#include "kernels/attention/attention.h"

#include <limits>

#include "tests/kernels/guarded.h"

namespace wick::test {
namespace {

using kernels::attention;
using kernels::attention_backward;
using kernels::AttentionArgs;
using kernels::AttentionBackwardArgs;
using kernels::AttentionProblem;
using kernels::Causal;
using kernels::Heads;
using kernels::Input;

constexpr double kHidden = -std::numeric_limits<double>::infinity();

// The token axis of the queries or the keys.
struct Axis {
  Axis(int64_t sequences, int64_t longest, bool packed, Dice& dice) : max_length(longest), tokens(sequences * longest) {
    if (!packed) return;
    offsets = {0};
    for (int64_t s = 0; s < sequences; ++s) offsets.push_back(offsets.back() + dice.between(0, longest));
    tokens = offsets.back();
  }
  kernels::Lengths lengths() const { return {max_length, offsets.empty() ? nullptr : offsets.data()}; }

  int64_t max_length;
  int64_t tokens;
  std::vector<int64_t> offsets;
};

// Random values with the heads outside or inside the tokens.
struct Array {
  Array(const Axis& axis, int64_t heads, int64_t size, DType dtype, Dice& dice)
      : storage(axis.tokens * heads * size, dtype, dice) {
    const bool packed = !axis.offsets.empty();
    const bool heads_outside = dice.one_in(2);
    strides.sequence_stride = packed ? 0 : axis.max_length * heads * size;
    strides.head_stride = heads_outside ? (packed ? axis.tokens : axis.max_length) * size : size;
    strides.token_stride = heads_outside ? size : heads * size;
  }

  template <class Buffer>
  Heads<Buffer> over(Buffer values) const {
    return {values, strides.sequence_stride, strides.head_stride, strides.token_stride};
  }
  Heads<Input> in() const { return over(storage.in()); }
  Guarded blank() const { return {storage.size(), storage.in().dtype}; }

  Guarded storage;
  Heads<Input> strides;
};

struct Limits {
  int64_t sequences, queries, keys, size;
};

// A random problem of exactly these sizes, and random in all else.
struct Case {
  Case(Limits limits, DType type, Dice& dice)
      : dtype(type),
        key_heads(dice.between(1, 2)),
        heads(key_heads * dice.between(1, 2)),
        value_size(dice.one_in(3) ? dice.between(1, 20) : limits.size),
        queries(limits.sequences, limits.queries, dice.one_in(2), dice),
        keys(limits.sequences, limits.keys, dice.one_in(2), dice),
        q(queries, heads, limits.size, dtype, dice),
        k(keys, key_heads, limits.size, dtype, dice),
        v(keys, key_heads, value_size, dtype, dice),
        d_out(queries, heads, value_size, dtype, dice),
        bias(limits.sequences * heads * limits.queries * limits.keys, dice.pick({dtype, kFloat32}), dice),
        problem{limits.sequences,
                heads,
                key_heads,
                limits.size,
                value_size,
                queries.lengths(),
                keys.lengths(),
                q.in(),
                k.in(),
                v.in(),
                dice.pick({0.2, 1.0, -0.5}),
                static_cast<Causal>(dice.between(0, 2))} {
    if (dice.one_in(2)) problem.dropout = kernels::dropout_mask(0.25, dice.between(0, int64_t{1} << 62));
    if (dice.one_in(2)) add_bias(limits, dice);
    if (problem.causal != Causal::kNone && dice.one_in(2)) problem.window = dice.between(1, limits.keys + 1);
  }

  // Hides single keys, and runs long enough to cover whole rows.
  void add_bias(Limits limits, Dice& dice) {
    for (int64_t i = 0; i < bias.size(); i += dice.between(1, 4 * limits.keys)) {
      for (int64_t run = dice.pick({int64_t{1}, 2 * limits.keys}); run > 0 && i < bias.size(); --run) {
        bias.out().set(i++, kHidden);
      }
    }
    const int64_t matrix = limits.queries * limits.keys;
    problem.bias = {bias.in(), heads * matrix, dice.pick({matrix, int64_t{0}}), dice.pick({limits.keys, int64_t{0}}),
                    1};
    if (dice.one_in(4)) problem.bias = {bias.in(), 0, matrix, 1, limits.queries};
  }

  // The output and log_sum_exp. Empty if the variant cannot run.
  std::vector<Guarded> forward(const kernels::Variant<AttentionArgs>& variant, int threads) const {
    std::vector<Guarded> results = {d_out.blank(), {queries.tokens * heads, dtype == kFloat64 ? kFloat64 : kFloat32}};
    const AttentionArgs args = {problem, d_out.over(results[0].out()), results[1].out()};
    if (!variant.can_run(args)) return {};
    run_variant(variant, args, threads);
    return results;
  }

  // dq, dk and dv, likewise.
  std::vector<Guarded> backward(const kernels::Variant<AttentionBackwardArgs>& variant, int threads,
                                const std::vector<Guarded>& saved) const {
    std::vector<Guarded> results = {q.blank(), k.blank(), v.blank()};
    const AttentionBackwardArgs args = {problem,
                                        d_out.over(saved[0].in()),
                                        d_out.in(),
                                        saved[1].in(),
                                        q.over(results[0].out()),
                                        k.over(results[1].out()),
                                        v.over(results[2].out())};
    if (!variant.can_run(args)) return {};
    run_variant(variant, args, threads);
    return results;
  }

  DType dtype;
  int64_t key_heads, heads, value_size;
  Axis queries, keys;
  Array q, k, v, d_out;
  Guarded bias;
  AttentionProblem problem;
};

// `run` takes a variant and a thread count. Returns the reference's results.
template <class Args, class Run>
std::vector<Guarded> check_against_reference(const kernels::Kernel<Args>& kernel, double absolute, const Run& run) {
  const std::vector<Guarded> expected = run(kernel.variants.back(), 2);
  for (const auto& variant : kernel.variants.first(kernel.variants.size() - 1)) {
    const std::vector<Guarded> one = run(variant, 1);
    const std::vector<Guarded> two = run(variant, 2);
    const std::vector<Guarded> five = run(variant, 5);
    for (size_t i = 0; i < one.size(); ++i) {
      INFO(std::string(kernel.name) << " " << std::string(to_string(variant.backend)) << ", result " << i);
      check_near(one[i], expected[i], std::max(epsilon(one[i].in().dtype), 1e-5), absolute);
      CHECK(two[i].same_bits(one[i]));
      CHECK(five[i].same_bits(one[i]));
    }
  }
  return expected;
}

void check_variants(const Case& problem) {
  const std::vector<Guarded> saved = check_against_reference(
      attention, 1e-5, [&](const auto& variant, int threads) { return problem.forward(variant, threads); });
  // The gradients use the stored output, and so inherit a few of its rounding errors.
  check_against_reference(attention_backward, 2e-5 + 4 * epsilon(problem.dtype),
                          [&](const auto& variant, int threads) { return problem.backward(variant, threads, saved); });
}

void check_variants(Limits limits, Dice& dice) {
  check_variants(Case(limits, dice.pick({kFloat32, kFloat32, kFloat16, kBFloat16}), dice));
}

TEST_CASE("attention: the reference gives worked examples") {
  // Both queries score the three keys ln 1, ln 2 and ln 5.
  const double q[] = {2, 2};
  const double k[] = {0, std::log(2.0), std::log(5.0)};
  const double v[] = {8, 20, 40};
  const double bias[] = {std::log(3.0), 0, kHidden, kHidden, kHidden, kHidden};
  double out[2] = {};
  double log_sums[2] = {};
  AttentionArgs args = {
      .problem =
          {1, 1, 1, 1, 1, {2}, {3}, {{q, kFloat64}, 0, 0, 1}, {{k, kFloat64}, 0, 0, 1}, {{v, kFloat64}, 0, 0, 1}, 0.5},
      .out = {{out, kFloat64}, 0, 0, 1},
      .log_sum_exp = {log_sums, kFloat64}};
  const auto expect = [&](double first, double second, double second_sum) {
    run_variant(attention.variants.back(), args);
    CHECK(out[0] == doctest::Approx(first).epsilon(1e-12));
    CHECK(out[1] == doctest::Approx(second).epsilon(1e-12));
    CHECK(std::exp(log_sums[1]) == doctest::Approx(second_sum).epsilon(1e-12));
  };
  expect(31, 31, 8);
  args.problem.causal = Causal::kTopLeft;
  expect(8, 16, 3);
  args.problem.causal = Causal::kBottomRight;
  args.problem.window = 2;
  expect(16, 240.0 / 7, 7);
  args.problem.window = 0;
  expect(16, 31, 8);
  for (uint64_t key = 0; key < 8; ++key) {
    const kernels::DropoutMask mask = args.problem.dropout = kernels::dropout_mask(0.5, key);
    expect((mask.apply(8, 0) + mask.apply(40, 1)) / 3, mask.apply(1, 3) + mask.apply(5, 4) + mask.apply(25, 5), 8);
  }
  args.problem.dropout = {};
  args.problem.bias = {{bias, kFloat64}, 0, 0, 3, 1};
  expect(12.8, 0, 0);
}

TEST_CASE("attention: packed sequences and grouped heads reach their own keys and values") {
  // All scores are equal, so each output is the mean of the values that it sees.
  const double zero = 0;
  const double v[] = {1, 10, 3, 30, 7, 70};  // [token, key head]
  const int64_t query_offsets[] = {0, 1, 2, 3};
  const int64_t key_offsets[] = {0, 2, 2, 3};
  std::vector<double> out(12, -1);
  const AttentionProblem problem = {3,
                                    4,
                                    2,
                                    1,
                                    1,
                                    {1, query_offsets},
                                    {2, key_offsets},
                                    {{&zero, kFloat64}},
                                    {{&zero, kFloat64}},
                                    {{v, kFloat64}, 0, 1, 2}};
  run_variant(attention.variants.back(), AttentionArgs{problem, {{out.data(), kFloat64}, 0, 1, 4}});
  CHECK(out == std::vector<double>{2, 2, 20, 20, 0, 0, 0, 0, 7, 7, 70, 70});
}

TEST_CASE("attention: the reference gradients match finite differences") {
  for (int seed = 0; seed < 16; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    Case problem({2, dice.between(2, 4), dice.between(2, 4), 2}, kFloat64, dice);
    const auto loss = [&] {
      const Guarded out = problem.forward(attention.variants.back(), 1)[0];
      double sum = 0;
      for (int64_t i = 0; i < out.size(); ++i) sum += out.in()[i] * problem.d_out.storage.in()[i];
      return sum;
    };
    const std::vector<Guarded> gradients =
        problem.backward(attention_backward.variants.back(), 1, problem.forward(attention.variants.back(), 1));
    auto gradient = gradients.begin();
    for (Array* input : {&problem.q, &problem.k, &problem.v}) {
      constexpr double kStep = 1e-5;
      const kernels::Output values = input->storage.out();
      Guarded differences = input->blank();
      for (int64_t i = 0; i < differences.size(); ++i) {
        const double value = values[i];
        values.set(i, value + kStep);
        const double above = loss();
        values.set(i, value - kStep);
        differences.out().set(i, (above - loss()) / (2 * kStep));
        values.set(i, value);
      }
      check_near(*gradient++, differences, 0, 1e-8);
    }
  }
}

TEST_CASE("attention: variants agree on small random problems") {
  for (int seed = 0; seed < 150; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    const auto length = [&] { return dice.between(0, dice.pick({2, 12, 35})); };
    check_variants({dice.between(0, 3), length(), length(), dice.pick({1, 5, 8, 12, 16, 32})}, dice);
  }
}

TEST_CASE("attention: variants agree over several blocks, many sequences and single queries") {
  const Limits all[] = {{1, 101, 101, 9}, {2, 50, 110, 8}, {1, 110, 49, 17}, {1, 20, 20, 64},
                        {41, 5, 6, 8},    {3, 1, 133, 16}, {41, 1, 9, 24},   {2, 1, 0, 8}};
  Dice dice(1);
  for (const Limits& limits : all) {
    for (int round = 0; round < 6; ++round) {
      INFO(limits.queries << " queries, " << limits.keys << " keys, round " << round);
      check_variants(limits, dice);
    }
  }
}

TEST_CASE("attention: variants agree in windows that end anywhere in a block") {
  Dice dice(2);
  for (const Limits& limits : {Limits{1, 150, 150, 8}, {2, 70, 140, 8}, {1, 140, 60, 8}, {5, 1, 133, 16}}) {
    for (const int64_t window : {1, 7, 16, 17, 48, 65, 100}) {
      INFO(limits.queries << " queries, " << limits.keys << " keys, window " << window);
      Case problem(limits, kFloat32, dice);
      problem.problem.causal = limits.queries > limits.keys ? Causal::kTopLeft : Causal::kBottomRight;
      problem.problem.window = window;
      check_variants(problem);
    }
  }
}

TEST_CASE("attention: variants agree for a few queries after several chunks of keys") {
  Dice dice(3);
  for (const Limits& limits : {Limits{2, 1, 600, 16}, {2, 3, 258, 20}, {1, 8, 515, 8}}) {
    for (int round = 0; round < 6; ++round) {
      INFO(limits.queries << " queries, " << limits.keys << " keys, round " << round);
      Case problem(limits, round == 0 ? kFloat16 : kFloat32, dice);
      problem.problem.causal = Causal::kBottomRight;
      check_against_reference(attention, 1e-5,
                              [&](const auto& variant, int threads) { return problem.forward(variant, threads); });
    }
  }
}

TEST_CASE("attention: huge scores do not overflow, and a NaN is not mistaken for a hidden key") {
  for (const int64_t queries : {1, 3}) {
    Dice dice(queries);
    Guarded ones(int64_t{8} * 100, kFloat32);
    Guarded scores(100, kFloat32);
    for (int64_t i = 0; i < ones.size(); ++i) ones.out().set(i, 1);
    for (int64_t i = 0; i < scores.size(); ++i) scores.out().set(i, 1000.0 * static_cast<double>(i));
    const Guarded v(ones.size(), kFloat32, dice);
    Guarded out(queries * 8, kFloat32);
    AttentionArgs args = {{1, 1, 1, 8, 8, {queries}, {100}, {ones.in()}, {ones.in()}, {v.in(), 0, 0, 8}},
                          {out.out(), 0, 0, 8}};
    args.problem.bias = {.values = scores.in(), .key_stride = 1};
    for (const auto& variant : attention.variants) {
      if (!variant.can_run(args)) continue;
      scores.out().set(0, 0);
      run_variant(variant, args);
      for (int64_t i = 0; i < out.size(); ++i) CHECK(out.in()[i] == v.in()[v.size() - 8 + i % 8]);
      scores.out().set(0, std::numeric_limits<double>::quiet_NaN());
      run_variant(variant, args);
      for (int64_t i = 0; i < out.size(); ++i) CHECK(std::isnan(out.in()[i]));
    }
  }
}

}  // namespace
}  // namespace wick::test
