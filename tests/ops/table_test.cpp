// The checks that every row of the op table gets. To run one op's: test-ops --subcase='softmax*'
#include "tests/ops/table.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "tests/ops/finite_differences.h"
#include "tests/ops/trial.h"
#include "tests/support/check.h"
#include "wick/modes.h"
#include "wick/profiler.h"
#include "wick/system.h"

namespace wick::test {
namespace {

constexpr DType kDTypes[] = {kBool, kUInt8, kInt8, kInt32, kInt64, kFloat16, kBFloat16, kFloat32, kFloat64};

// One sample of one row on one device.
struct Case {
  const Row& row;
  const Sample& sample;
  Device device;

  bool is_large() const {
    return std::any_of(sample.begin(), sample.end(), [](const Arg& arg) { return arg.shape.numel() > 4096; });
  }
  bool is_extreme() const {
    return std::any_of(sample.begin(), sample.end(), [](const Arg& arg) { return arg.kind == Arg::kExtreme; });
  }
  bool has_gradient() const { return row.derivatives != Derivatives::kNone && !is_extreme(); }
  Tensors inputs(DType dtype) const { return arrange(draw(sample, dtype), Layout::kContiguous, device); }
};

std::string describe(const Case& c) {
  std::string text = c.row.name + " on " + c.device.str() + " of";
  for (const Arg& arg : c.sample) text += " " + to_string(arg.shape);
  return text;
}

void for_each_case(const std::function<void(const Case&)>& check, const Rows& rows = table()) {
  for (const Row& row : rows) {
    SUBCASE(row.name.c_str()) {
      for (const Sample& sample : row.samples) {
        const Case c{row, sample, tested_device()};
        INFO(describe(c));
        CHECK_NOTHROW(check(c));
      }
    }
  }
}

// On a GPU only the products have several, and those are what autocast lowers.
void for_each_variant(const Case& c, const std::function<void()>& check) {
  const bool is_product = c.row.autocast == Autocast::kLowered || c.row.autocast == Autocast::kLoweredBeforeResidual;
  if (c.device.is_cuda() && !is_product) return check();
  for (const std::string& variant : kernel_variants(c.device)) {
    if (variant == "cudnn") continue;  // "cublas" has it too, as the first choice for a convolution
    INFO("variant ", variant);
    set_kernel_variant(variant);
    CHECK_NOTHROW(check());
  }
  set_kernel_variant("");
}

bool takes(const Row& row, DType dtype) {
  return is_floating_point(dtype) || row.takes == Takes::kAll || (row.takes == Takes::kNumbers && dtype != kBool);
}

DType result_dtype(const Row& row, DType input) {
  switch (row.gives) {
    case Gives::kAlwaysBool: return kBool;
    case Gives::kAlwaysInt64: return kInt64;
    case Gives::kFloat32ForIntegers: return is_floating_point(input) ? input : kFloat32;
    case Gives::kInt64ForIntegers: return is_floating_point(input) ? input : kInt64;
    case Gives::kInt64ForBool: return input == kBool ? kInt64 : input;
    default: return input;
  }
}

// A 16-bit result is rounded at most a few times, as sums run in float32, where each term adds its own error.
double tolerance(DType dtype) {
  switch (dtype) {
    case kFloat64: return 1e-12;
    case kFloat32: return 32 * 0x1p-23;
    case kFloat16: return 2 * 0x1p-10;
    case kBFloat16: return 2 * 0x1p-7;
    default: return 0;
  }
}

// Terms can cancel, so an element's error is measured against the largest element too. Where all of them cancel, or
// the values are extreme, it is measured against 1, the size of an ordinary argument.
void check_within(const Case& c, const Tensor& actual, const Tensor& expected, DType precision) {
  double scale = 0;
  for (const double value : expected.to_vector<double>()) {
    if (std::isfinite(value)) scale = std::max(scale, std::abs(value));
  }
  if (scale < 1e-9 || c.is_extreme()) scale = 1;
  check_close(actual, expected, tolerance(precision), tolerance(precision) * scale);
  if (!c.row.moves_to_cpu()) CHECK(actual.device() == c.device);
}

bool same_bits(const Tensor& a, const Tensor& b) {
  if (a.sizes() != b.sizes() || a.dtype() != b.dtype()) return false;
  const Tensor x = a.detach().cpu().contiguous();
  const Tensor y = b.detach().cpu().contiguous();
  return x.numel() == 0 || std::memcmp(x.data_ptr(), y.data_ptr(), x.nbytes()) == 0;
}

// The op's output, followed by its gradients if it has any. The upstream gradient is exact in `precision`.
Tensors results(const Case& c, const Call& call, In inputs, DType precision, Layout layout = Layout::kContiguous,
                Layout upstream_values = Layout::kContiguous) {
  if (!c.has_gradient()) return {run(call, inputs)};
  const Tensors tracked = leaves(inputs);
  const Tensor output = run(call, tracked);
  CHECK(output.requires_grad());
  const Tensors upstream = converted(draw({any(output.sizes())}, precision, upstream_values, 1), output.dtype());
  Tensors all = gradients(output, arrange(upstream, layout, output.device())[0], tracked);
  all.insert(all.begin(), output);
  return all;
}

// Compares results() of inputs of type `input` with those in float64.
void check_results(const Case& c, In actual, In expected, DType input, DType precision) {
  for (size_t i = 0; i < expected.size(); ++i) {
    INFO((i == 0 ? "the output" : "gradient " + std::to_string(i - 1)));
    check_within(c, actual[i], expected[i], precision);
    if (i > 0) CHECK(actual[i].dtype() == input);
  }
}

void check_against_reference(const Case& c, DType dtype) {
  const Tensors inputs = draw(c.sample, dtype);
  std::vector<Array> arrays;
  for (const Tensor& input : inputs) arrays.push_back(to_array(input));
  const DType result = result_dtype(c.row, dtype);
  const Tensor exact = to_tensor(c.row.reference(arrays));
  const Tensor expected = is_floating_point(result) ? exact.to(result) : exact.to(kInt64).to(result);  // these wrap

  for (const Layout layout : {Layout::kContiguous, Layout::kReversed}) {
    INFO(std::string(to_string(layout)));
    const Tensors arranged = arrange(inputs, layout, c.device);
    for_each_variant(c, [&] {
      const Tensor output = run(c.row.call, arranged);
      CHECK(output.dtype() == result);
      check_within(c, output, expected, result);
    });
    for (size_t i = 0; i < inputs.size(); ++i) CHECK_MESSAGE(same_bits(arranged[i], inputs[i]), "an input changed");
  }
}

TEST_CASE("values match the reference in every dtype that an op takes") {
  for_each_case([](const Case& c) {
    for (const DType dtype : kDTypes) {
      INFO(std::string(to_string(dtype)));
      if (takes(c.row, dtype) && (!c.is_large() || dtype == kFloat64)) check_against_reference(c, dtype);
    }
  });
}

TEST_CASE("the other dtypes are refused by name") {
  for_each_case([](const Case& c) {
    for (const DType dtype : kDTypes) {
      if (!takes(c.row, dtype) && !c.is_large()) check_throws([&] { c.row.call(c.inputs(dtype)); }, to_string(dtype));
    }
  });
}

TEST_CASE("gradients match finite differences") {
  for_each_case([](const Case& c) {
    if (c.row.derivatives == Derivatives::kNone)
      CHECK_FALSE(run(c.row.call, leaves(c.inputs(kFloat32))).requires_grad());
    if (c.has_gradient() && !c.is_large()) CHECK(gradient_mismatch(c.row.call, c.inputs(kFloat64)) == "");
  });
}

TEST_CASE("second derivatives match finite differences, and fused ops refuse them") {
  for_each_case([](const Case& c) {
    if (!c.has_gradient() || c.is_large()) return;
    if (c.row.derivatives == Derivatives::kAll) {
      CHECK(second_derivative_mismatch(c.row.call, c.inputs(kFloat64)) == "");
    } else {
      check_throws([&] { second_derivative_mismatch(c.row.call, c.inputs(kFloat64)); }, "second derivative");
    }
  });
}

void check_layout(const Case& c, DType dtype, Layout layout) {
  INFO(std::string(to_string(dtype)), ", ", std::string(to_string(layout)));
  const Tensors inputs = draw(c.sample, dtype, layout);
  const auto in_layout = [&](In values, Layout actual) {
    return results(c, c.row.call, values, dtype, actual, layout);
  };
  const Tensors exact = in_layout(converted(inputs, kFloat64), Layout::kContiguous);
  const Tensors arranged = arrange(inputs, layout, c.device);
  // Where all tokens are the same, attention's gradients cancel to less than the rounding of its 16-bit output. So in
  // 16 bits, a broadcast argument is held to what a contiguous copy of it gives.
  const bool degenerate = layout == Layout::kBroadcast && element_size(dtype) == 2;
  for_each_variant(c, [&] {
    const Tensors expected =
        degenerate ? in_layout(arrange(inputs, Layout::kContiguous, c.device), Layout::kContiguous) : exact;
    check_results(c, in_layout(arranged, layout), expected, dtype, dtype);
  });
}

// Checks a small sample in the pairings of precision and layout that do, or do not, lie on a diagonal of their table.
void check_pairings(const Case& c, bool on_diagonal) {
  using enum Layout;
  constexpr DType kPrecisions[] = {kFloat32, kFloat16, kBFloat16, kFloat64};
  constexpr Layout kLayouts[] = {kContiguous, kReversed, kStepped, kBroadcast, kPadded};
  for (size_t i = 0; i < std::size(kPrecisions); ++i) {
    for (size_t j = 0; j < std::size(kLayouts); ++j) {
      if ((i == j % std::size(kPrecisions)) == on_diagonal) check_layout(c, kPrecisions[i], kLayouts[j]);
    }
  }
}

TEST_CASE("values and gradients follow float64 in every precision, layout and kernel variant") {
  for_each_case([](const Case& c) {
    if (c.is_large()) {
      check_layout(c, kFloat32, Layout::kContiguous);
      check_layout(c, kFloat16, Layout::kReversed);
    } else if (!c.is_extreme()) {
      check_pairings(c, true);
    }
  });
}

TEST_CASE("values and gradients follow float64 in the other pairings of precision and layout") {
  for_each_case([](const Case& c) {
    if (!c.is_large() && !c.is_extreme()) check_pairings(c, false);
  });
}

// All that the sanitizers have time for when a GPU is emulated.
TEST_CASE("in brief, each op runs forward and backward") {
  for_each_case([](const Case& c) {
    if (!c.is_large() && !c.is_extreme()) check_layout(c, kFloat16, Layout::kPadded);
  });
}

TEST_CASE("no op raises a false alarm in anomaly mode, or lacks its bytes in a profile") {
  for_each_case([](const Case& c) {
    if (c.is_large()) return;
    const Tensors inputs = c.inputs(kFloat32);
    Profiler profiler;
    const Tensors plain = results(c, c.row.call, inputs, kFloat32);
    profiler.stop();
    const auto is_empty = [](const Tensor& x) { return x.numel() == 0; };
    if (std::none_of(inputs.begin(), inputs.end(), is_empty) && !is_empty(plain[0])) {
      for (const ProfileRow& row : profiler.rows()) CHECK_MESSAGE(row.bytes > 0, row.kernel);
    }
    const auto has_nan = [](const Tensor& x) { return isnan(x).any().item<bool>(); };
    if (std::any_of(inputs.begin(), inputs.end(), has_nan) || std::any_of(plain.begin(), plain.end(), has_nan)) return;
    const AnomalyGuard guard;
    const Tensors watched = results(c, c.row.call, inputs, kFloat32);
    CHECK(std::equal(plain.begin(), plain.end(), watched.begin(), same_bits));
  });
}

TEST_CASE("one thread and three give the same bits") {
  cudnn::set_deterministic(true);
  const int usual = get_num_threads();
  for_each_case([](const Case& c) {
    if (!c.is_large()) return;
    const Tensors inputs = c.inputs(kFloat32);
    for_each_variant(c, [&] {
      set_num_threads(1);
      const Tensors alone = results(c, c.row.call, inputs, kFloat32);
      set_num_threads(3);
      const Tensors shared = results(c, c.row.call, inputs, kFloat32);
      CHECK(std::equal(alone.begin(), alone.end(), shared.begin(), same_bits));
    });
  });
  set_num_threads(usual);
}

TEST_CASE("autocast follows each op's policy, and gradients keep the dtype of their inputs") {
  for_each_case([](const Case& c) {
    if (c.is_large() || c.is_extreme()) return;
    for (const DType half : {kFloat16, kBFloat16}) {
      const Call call = [&](In x) { return autocast(half, [&] { return c.row.call(x); }); };
      const Tensors inputs = c.inputs(half);
      const Tensors expected = results(c, c.row.call, converted(inputs, kFloat64), half);
      for (const DType input : {half, kFloat32, kFloat64}) {
        INFO(std::string(to_string(input)), " under autocast to ", std::string(to_string(half)));
        const bool unchanged = c.row.autocast == Autocast::kUnchanged || input == kFloat64;
        const DType computed = unchanged ? input : c.row.autocast == Autocast::kRaised ? kFloat32 : half;
        const Tensors actual = results(c, call, converted(inputs, input), half);
        const bool restored = c.row.autocast == Autocast::kLoweredBeforeResidual;
        CHECK(actual[0].dtype() == result_dtype(c.row, restored ? input : computed));
        check_results(c, actual, expected, input, input == half ? half : computed);
      }
    }
  });
}

TEST_CASE("views share their data and nothing else does") {
  const auto check = [](const Case& c) {
    if (c.is_large()) return;
    const Tensors inputs = c.inputs(kFloat32);
    const Tensor output = run(c.row.call, inputs);
    const Tensor expected = c.row.is_view && output.device() == c.device ? full_like(output, 42) : output.clone();
    for (const Tensor& input : inputs) input.fill_(input.is_floating_point() ? 42 : 0);
    CHECK(same_bits(output, expected));
  };
  for_each_case(check, every_call());
}

TEST_CASE("methods and operators give the same bits as their functions") {
  for_each_case([](const Case& c) {
    if (c.is_large()) return;
    const Tensors inputs = c.inputs(kFloat32);
    for (const Spelling& spelling : c.row.spellings) {
      CHECK_MESSAGE(same_bits(run(spelling.call, inputs), run(c.row.call, inputs)), spelling.name);
    }
  });
}

}  // namespace
}  // namespace wick::test
