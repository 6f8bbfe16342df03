// Checks the quantized kernels' references against a worked example, and every other variant against the references.
#include "kernels/quantized/quantized.h"

#include "kernels/quantized/panel.h"
#include "kernels/quantized/repack.h"
#include "tests/kernels/random_blocks.h"

namespace wick::test {
namespace {

using kernels::GemmArgs;
using kernels::quantized_gemm;
using Variant = kernels::Variant<kernels::QuantizedGemmArgs>;

Guarded panels_of(Quantization format, int64_t rows, int64_t columns, const std::vector<uint8_t>& blocks) {
  Guarded panels(kernels::ceil_div(rows, kernels::kPanelRows) * kernels::panel_bytes(format, columns), kUInt8);
  kernels::rows_to_panels(CpuContext(), format, rows, columns, blocks.data(), static_cast<uint8_t*>(panels.out().data));
  CHECK(panels.guards_intact());
  return panels;
}

// The least multiple of the format's block that has so many values.
int64_t whole_blocks(Quantization format, int64_t values) {
  return kernels::round_up(values, WeightType(format).block_size());
}

// A product that owns its operands. The activations are NaN until they are set, and stay so between the rows.
struct Product {
  Product(Quantization given, int64_t m, int64_t n, int64_t k, const std::vector<uint8_t>& blocks,
          DType dtype = kFloat32, int64_t gap = 0)
      : format(given),
        panels(panels_of(format, n, k, blocks)),
        a(m * (k + gap), dtype),
        args{.m = m, .n = n, .k = k, .a = {a.in(), k + gap, 1}, .b = {panels.in()}} {}

  // To value(token, column).
  template <class Value>
  void set_activations(const Value& value) {
    const kernels::Output values = a.out();
    for (int64_t i = 0; i < args.m; ++i) {
      for (int64_t p = 0; p < args.k; ++p) values.set(i * args.a.row_stride + p, value(i, p));
    }
  }

  Guarded run(const Variant& variant, int threads = 1) {
    Guarded c(args.m * args.n, c_dtype);
    args.c = c.out();
    run_variant(variant, {args, format}, threads);
    return c;
  }
  Guarded expected() { return run(quantized_gemm.variants.back(), 2); }

  // Calls check(variant) for each that this CPU has, but the reference.
  template <class Check>
  void each_variant(const Check& check) const {
    for (const Variant& variant : quantized_gemm.variants.first(quantized_gemm.variants.size() - 1)) {
      if (!variant.can_run({args, format})) continue;
      INFO(std::string(to_string(format)), " in ", std::string(to_string(variant.backend)), " ",
           std::string(variant.algorithm != nullptr ? variant.algorithm : ""), ": ", args.m, " x ", args.n, " x ",
           args.k);
      check(variant);
    }
  }

  Quantization format;
  Guarded panels;
  Guarded a;
  GemmArgs args;
  DType c_dtype = kFloat32;
};

// Between -1 and 1. But one value in 64 is an outlier, which is mostly so large that its step has a remainder.
double uneven(Dice& dice) { return dice.signed_unit() * (dice.one_in(64) ? 1 : 0.004); }

// Draws the dtypes, the stride and the epilogue. All variants and numbers of threads must give the same bits.
void check_variants(Quantization format, int64_t m, int64_t n, int64_t k, Dice& dice, bool has_outliers = false) {
  const auto dtype = [&] { return dice.pick({kFloat32, kFloat32, kFloat16, kBFloat16}); };
  const std::vector<uint8_t> blocks = random_blocks(format, n, k, dice);
  const DType a_dtype = dtype();
  Product product(format, m, n, k, blocks, a_dtype, dice.pick({0, 3}));
  product.set_activations(
      [&](int64_t /*token*/, int64_t /*column*/) { return has_outliers ? uneven(dice) : dice.signed_unit(); });
  const Guarded bias(n, dtype(), dice);
  const Guarded residual(m * n, dtype(), dice);
  if (dice.one_in(2)) product.args.bias = bias.in();
  if (dice.one_in(2)) product.args.activation = static_cast<kernels::Activation>(dice.between(1, 4));
  if (dice.one_in(2)) product.args.dropout = kernels::dropout_mask(0.25, dice.between(0, int64_t{1} << 62));
  if (dice.one_in(2)) product.args.residual = residual.in();
  product.c_dtype = dtype();

  const Guarded expected = product.expected();
  std::optional<Guarded> first;
  product.each_variant([&](const Variant& variant) {
    const Guarded actual = product.run(variant);
    // As for the float product, though only every 32nd term is rounded.
    check_near(actual, expected, epsilon(product.c_dtype), epsilon(kFloat32) * static_cast<double>(k + 8));
    CHECK(product.run(variant, 3).same_bits(actual));
    if (!first) first = actual;
    CHECK(actual.same_bits(*first));
  });
}

TEST_CASE("quantized_gemm: the reference gives a worked example") {
  // One block of q4_1 with a scale of 2 and a minimum of -1. Its values are 5, 29, 1 and then -1, but the 17th is 19.
  const std::vector<uint8_t> block = {0x00, 0x40, 0x00, 0xbc, 0xa3, 0x0f, 0x01, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0};
  Product product(kQ4_1, 1, 1, 32, block);
  // A step is 0.5, and ties go to the even code: these stand for -63.5, 1, 2, 0 and 10.
  product.set_activations([](int64_t /*token*/, int64_t p) {
    constexpr double kFirst[] = {-63.5, 1.25, 1.75, 0.2};
    return p < 4 ? kFirst[p] : p == 16 ? 10.1 : 0;
  });
  CHECK(product.expected().in()[0] == -63.5 * 5 + 1 * 29 + 2 * 1 + 10 * 19);
}

TEST_CASE("quantized_gemm: variants agree on any sizes, dtypes and epilogues") {
  Dice dice(1);
  for (const Quantization format : block_formats()) {
    const int64_t block = WeightType(format).block_size();
    for (int64_t m = 1; m <= 9; ++m) check_variants(format, m, dice.between(1, 70), block * dice.between(1, 2), dice);
    check_variants(format, 0, 5, block, dice);
    check_variants(format, 3, 0, block, dice);
    check_variants(format, 3, 35, 0, dice);
  }
}

TEST_CASE("quantized_gemm: variants agree where the work is cut into tasks") {
  Dice dice(2);
  for (const Quantization format : block_formats()) check_variants(format, dice.between(65, 130), 33, 256, dice);
  check_variants(kQ8_0, 1, 2100, 256, dice);
  check_variants(kQ4_0, 130, 97, 64, dice);
  check_variants(kQ5_1, 300, 3, 96, dice);
  check_variants(kQ5_K, 5, 33, 8448, dice);
}

TEST_CASE("quantized_gemm: variants agree on steps with outliers") {
  Dice dice(6);
  for (const Quantization format : block_formats()) {
    for (const int64_t m : {1, 7, 70}) check_variants(format, m, 35, m == 7 ? 768 : 256, dice, true);
  }
  check_variants(kQ4_K, 2, 3, 4352, dice, true);
}

TEST_CASE("quantized_gemm: a token's result has the same bits among any number of others") {
  Dice dice(3);
  constexpr int64_t kRows = 17;
  for (const Quantization format : block_formats()) {
    const int64_t k = whole_blocks(format, 64);
    Product product(format, 130, kRows, k, random_blocks(format, kRows, k, dice));
    product.set_activations([&](int64_t /*token*/, int64_t /*column*/) { return uneven(dice); });
    product.args.activation = kernels::Activation::kSilu;
    product.each_variant([&](const Variant& variant) {
      product.args.a.values = product.a.in();
      product.args.m = 130;
      const Guarded all = product.run(variant);
      for (int64_t m = 1; m < 130; m += format == kQ4_0 || m < 9 ? 1 : 29) {
        product.args.a.values = product.a.in() + (130 - m) * k;
        product.args.m = m;
        const Guarded last = product.run(variant);
        CHECK_MESSAGE(std::memcmp(last.in().data, (all.in() + (130 - m) * kRows).data, m * kRows * sizeof(float)) == 0,
                      m);
      }
    });
  }
}

// All scales are 1, so the results are exact.
TEST_CASE("quantized_gemm: no sum saturates when the levels and the activations are at their ends") {
  // The highest value or the lowest: everywhere, by turns, by pairs, by quads and by halves of a step.
  const auto is_high = [](int64_t pattern, int64_t i) {
    constexpr int64_t kRuns[] = {256, 1, 2, 4, 16};
    return (i / kRuns[pattern / 2] + pattern) % 2 == 0;
  };
  for (const Quantization format : block_formats()) {
    const auto fill = [&]<class F>(F, typename F::Block& block, int64_t row) {
      block.scale = block.minimum = half_bits(1);
      for (int g = 0; g < F::kGroups; ++g) block.scales[g] = block.minimums[g] = 1;
      for (int i = 0; i < F::kValues; ++i) block.codes[i] = is_high(row, i) ? (1 << F::kBits) - 1 : 0;
    };
    Product product(format, 10, 10, 256, blocks_of(format, 10, 256, fill));
    product.set_activations([&](int64_t token, int64_t p) { return is_high(token, p) ? 127 : -127; });
    const Guarded expected = product.expected();
    CHECK(expected.in()[0] >= 7 * 127 * 256);
    product.each_variant([&](const Variant& variant) { check_near(product.run(variant), expected, 0, 0); });
  }
}

TEST_CASE("quantized_gemm: a value that is not finite makes its own token NaN, and tiny or huge ones do no harm") {
  Dice dice(4);
  constexpr int64_t kRows = 35;
  constexpr double kSizes[] = {1, 1, 1, 1, 1e30, 1e-25, 1e-37, 1e-42, 0};
  for (const Quantization format : block_formats()) {
    const int64_t k = whole_blocks(format, 64);
    Product product(format, std::ssize(kSizes), kRows, k, random_blocks(format, kRows, k, dice));
    product.set_activations([&](int64_t token, int64_t /*column*/) { return dice.signed_unit() * kSizes[token]; });
    int64_t start = 0;
    for (const float special : {NAN, INFINITY, -INFINITY})
      product.a.out().set(k * start++ + dice.between(0, k - 1), special);
    product.args.activation = kernels::Activation::kRelu;

    const Guarded expected = product.expected();
    product.each_variant([&](const Variant& variant) {
      const Guarded actual = product.run(variant);
      int64_t wrong = 0;
      for (int64_t i = 0; i < actual.size(); ++i) {
        const double value = actual.in()[i];
        const double allowed = epsilon(kFloat32) * static_cast<double>(k + 8) * kSizes[i / kRows];
        const bool right = i / kRows < 3 ? std::isnan(value) && std::isnan(expected.in()[i])
                                         : std::abs(value - expected.in()[i]) <= allowed;
        wrong += right ? 0 : 1;
      }
      CHECK(wrong == 0);
    });
  }
}

// Equal terms are rounded the same way again and again, so their errors do not cancel.
TEST_CASE("quantized_gemm: a sum of 70,144 equal terms does not drift") {
  constexpr int64_t kTerms = 274 * 256;
  for (const Quantization format : {kQ8_0, kQ4_K, kQ6_K}) {
    const auto fill = []<class F>(F, typename F::Block& block, int64_t row) {
      block.scale = half_bits(0.01 + 0.003 * static_cast<double>(row));
      block.minimum = half_bits(0.007);
      std::memset(block.scales, 7, F::kGroups);
      std::memset(block.minimums, 3, F::kGroups);
      std::memset(block.codes, (1 << F::kBits) - 3, F::kValues);
    };
    Product product(format, 2, 3, kTerms, blocks_of(format, 3, kTerms, fill));
    product.set_activations([](int64_t token, int64_t /*column*/) { return token == 0 ? 0.3 : 0.7; });
    const Guarded expected = product.expected();
    product.each_variant([&](const Variant& variant) { check_near(product.run(variant), expected, 1e-5, 0); });
  }
}

TEST_CASE("dequantize: variants give the reference's bits, for the first rows and for listed ones") {
  Dice dice(5);
  for (const Quantization format : block_formats()) {
    for (const int64_t rows : {0, 1, 15, 32, 71}) {
      const int64_t columns = WeightType(format).block_size() * (rows == 15 ? 0 : dice.between(1, 2));
      const Guarded panels = panels_of(format, rows, columns, random_blocks(format, rows, columns, dice));
      std::vector<int64_t> listed(rows > 0 ? 19 : 0);
      for (int64_t& row : listed) row = dice.between(0, rows - 1);
      for (const bool lists : {false, true}) {
        const int64_t count = lists ? std::ssize(listed) : rows;
        const DType dtype = dice.pick({kFloat32, kFloat32, kFloat16, kBFloat16});
        const auto run = [&](const kernels::Variant<kernels::DequantizeArgs>& variant, int threads) {
          Guarded values(count * columns, dtype);
          const auto* bytes = static_cast<const uint8_t*>(panels.in().data);
          run_variant(variant, {format, bytes, columns, count, lists ? listed.data() : nullptr, values.out()}, threads);
          return values;
        };
        const Guarded expected = run(kernels::dequantize.variants.back(), 1);
        check_near(expected, expected, 0, 0);  // all of it is written, and nothing else
        for (const auto& variant : kernels::dequantize.variants) {
          INFO(std::string(to_string(format)), " in ", std::string(to_string(variant.backend)), ", ", rows, " rows");
          if (is_supported(variant.backend)) CHECK(run(variant, 3).same_bits(expected));
        }
      }
    }
  }
}

}  // namespace
}  // namespace wick::test
