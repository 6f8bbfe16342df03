// Operators that draw random numbers. A node without a seed draws from wick's default generator. One with a seed gives
// the same numbers in each run: those of NumPy's RandomState, as ONNX's own evaluator does.
#include <cmath>
#include <random>

#include "onnx/operators/axes.h"
#include "onnx/operators/row.h"

namespace wick::onnx {
namespace {

using Seed = std::optional<uint32_t>;

// It is a float, but for Dropout.
Seed real_seed(Setup& node) {
  if (!node.has("seed")) return {};
  const float seed = node.real("seed");
  if (!(std::abs(seed) < 0x1p63F)) node.refuse("with seed = ", seed);
  return static_cast<uint32_t>(static_cast<int64_t>(seed));
}

// 53 random bits from two draws, as a number in [0, 1).
double next_uniform(std::mt19937& engine) {
  const uint64_t high = engine() >> 5, low = engine() >> 6;
  return static_cast<double>(high << 26 | low) * 0x1p-53;
}

enum class Draw : uint8_t { kUniform, kNormal };

// Values in [0, 1), or standard normal ones, in float64.
Tensor seeded(Draw kind, uint32_t seed, const Shape& shape, Device device) {
  const Tensor result = empty(shape, TensorOptions(kFloat64).device(device));
  std::mt19937 engine(seed);
  std::vector<double> values;
  while (std::ssize(values) < result.numel()) {
    if (kind == Draw::kUniform) {
      values.push_back(next_uniform(engine));
      continue;
    }
    // Marsaglia's polar method makes two values of a point in the unit disc.
    const double x = 2 * next_uniform(engine) - 1, y = 2 * next_uniform(engine) - 1, square = x * x + y * y;
    if (square >= 1 || square == 0) continue;
    const double factor = std::sqrt(-2 * std::log(square) / square);
    values.insert(values.end(), {factor * y, factor * x});
  }
  values.resize(result.numel());
  return result.copy_(from_blob(values.data(), shape, kFloat64));
}

Tensor uniform(Seed seed, const Shape& shape, const TensorOptions& options) {
  return seed ? seeded(Draw::kUniform, *seed, shape, options.device()) : rand(shape, options);
}

// The node takes its shape from an attribute, or from its input if it has one.
template <Draw kKind>
Run prepare_random(Setup& node) {
  const double a = node.real(kKind == Draw::kNormal ? "mean" : "low", 0);
  const double b = node.real(kKind == Draw::kNormal ? "scale" : "high", 1);
  if (!node.has_input(0) && !node.has("shape")) node.refuse("without the attribute shape");
  return [a, b, seed = real_seed(node), dtype = dtype_if_given(node),
          sizes = node.has_input(0) ? std::vector<int64_t>() : node.integers("shape")](Call& c) {
    const Shape shape = c.has(0) ? shape_of(c, 0) : Shape(sizes);
    const DType type = dtype.value_or(c.has(0) ? c[0].dtype() : kFloat32);
    if (!is_floating_point(type)) stop("the result must be floating point, not ", type);
    if (seed)
      return c.set((seeded(kKind, *seed, shape, c.device()) * (kKind == Draw::kNormal ? b : b - a) + a).to(type));
    const Tensor y = empty(shape, TensorOptions(type).device(c.device()));
    c.set(kKind == Draw::kNormal ? y.normal_(a, b) : y.uniform_(a, b));
  };
}

// A draw is the number of classes whose running share of the probability lies at or below a uniform point.
Run prepare_multinomial(Setup& node) {
  const DType dtype = node.dtype("dtype", kInt32);
  if (dtype != kInt32 && dtype != kInt64) node.refuse("with the dtype ", dtype);
  return [dtype, count = node.integer("sample_size", 1), seed = real_seed(node)](Call& c) {
    check_rank("the input", c[0], 2);
    if (c[0].size(1) == 0) stop("there is no class to draw");
    const Tensor sums = cumsum(softmax(c[0].detach().to(kFloat64), 1), 1).unsqueeze(1);
    const Tensor points = uniform(seed, {sums.size(0), count, 1}, sums.options()) * sums.slice(2, -1);
    c.set(sum(sums <= points, 2).to(dtype));
  };
}

// Before opset 12 a runtime chose the mode, which for a file that is run is inference.
Run prepare_dropout(Setup& node) {
  if (node.opset() < 12) {
    node.real("ratio", 0);
    if (node.inputs() > 1) node.refuse("with a ratio as an input before opset 12");
  }
  const Seed seed = node.has("seed") ? Seed(static_cast<uint32_t>(node.integer("seed"))) : Seed();
  return [seed, mask_is_bool = node.opset() >= 10](Call& c) {
    const Tensor x = c[0];
    const bool trains = c.has(2) && c.number(2).to<bool>();
    const double ratio = !trains ? 0 : c.has(1) ? c.number(1).to<double>() : 0.5;
    if (!(ratio >= 0 && ratio < 1)) stop("the ratio must be from 0 to below 1, not ", ratio);
    if (ratio == 0) {
      if (c.wants(1)) c.set(x.new_ones({}, mask_is_bool ? kBool : x.dtype()).expand(x.sizes()), 1);
      return c.set(x);
    }
    const Tensor kept = uniform(seed, x.sizes(), x.device()) >= ratio;
    c.set(x * kept * (1 / (1 - ratio)));
    c.set(kept, 1);
  };
}

}  // namespace

WICK_ONNX_OPERATOR(Dropout, 7, {1, 3, 2}, prepare_dropout, nullptr, true);
WICK_ONNX_OPERATOR(Multinomial, 7, {1}, prepare_multinomial, nullptr, true);
WICK_ONNX_OPERATOR(RandomNormal, 1, {0}, prepare_random<Draw::kNormal>, nullptr, true);
WICK_ONNX_OPERATOR(RandomNormalLike, 1, {1}, prepare_random<Draw::kNormal>, nullptr, true);
WICK_ONNX_OPERATOR(RandomUniform, 1, {0}, prepare_random<Draw::kUniform>, nullptr, true);

}  // namespace wick::onnx
