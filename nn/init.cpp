// Weight initialization.
#include "wick/nn/init.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "runtime/fail.h"
#include "runtime/ops/random.h"
#include "runtime/quote.h"
#include "wick/modes.h"
#include "wick/ops.h"
#include "wick/random.h"

namespace wick::nn::init {
namespace {

thread_local bool is_skipping = false;

// At least 1, so that an empty weight, which gets no values anyway, divides by no zero.
double fan(const char* where, const Tensor& tensor, FanMode mode) {
  if (tensor.dim() < 2) fail(where, "expected at least 2 dimensions, got ", tensor.sizes());
  return std::max(1.0,
                  static_cast<double>(tensor.size(mode == FanMode::kFanIn ? 1 : 0) * tensor.sizes().slice(2).numel()));
}

// The bound of the uniform distribution whose variance is gain^2 * 2 / (fan-in + fan-out).
double xavier_bound(const char* where, const Tensor& tensor, double gain) {
  return gain * std::sqrt(6 / (fan(where, tensor, FanMode::kFanIn) + fan(where, tensor, FanMode::kFanOut)));
}

void check_matrix(const char* where, const Tensor& tensor) {
  if (tensor.dim() != 2) fail(where, "expected a matrix, got ", tensor.sizes());
}

// A standard normal value in [low, high], by rejection. The proposal is uniform for a narrow range, exponential for
// a tail (Robert 1995) and normal otherwise, so that few are rejected wherever the range lies.
double draw_truncated(Generator& random, double low, double high) {
  if (high <= 0 && low < 0) return -draw_truncated(random, -high, -low);
  const auto unit = [&] { return static_cast<double>((random.next() >> 11U) + 1) * 0x1p-53; };  // in (0, 1]
  const double nearest = std::max(low, 0.0);
  while (true) {
    if ((high - low) * std::max(low, 1.0) <= 2) {
      const double z = low + (high - low) * unit();
      if (unit() <= std::exp((nearest - z) * (nearest + z) / 2)) return z;
    } else if (low > 0) {
      const double rate = (low + std::hypot(low, 2)) / 2;
      const double z = low - std::log(unit()) / rate;
      if (z <= high && unit() <= std::exp(-(z - rate) * (z - rate) / 2)) return z;
    } else {
      const double radius = std::sqrt(-2 * std::log(unit()));
      const double z = radius * std::cos(2 * std::numbers::pi * unit());
      if (z >= low && z <= high) return z;
    }
  }
}

}  // namespace

SkipGuard::SkipGuard(strict::Bool skip) : before_(std::exchange(is_skipping, skip)) {}

SkipGuard::~SkipGuard() { is_skipping = before_; }

double calculate_gain(std::string_view nonlinearity, std::optional<double> negative_slope) {
  for (const char* name : {"linear", "sigmoid", "conv1d", "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d",
                           "conv_transpose3d"}) {
    if (nonlinearity == name) return 1;
  }
  if (nonlinearity == "tanh") return 5.0 / 3;
  if (nonlinearity == "selu") return 0.75;
  if (nonlinearity == "relu") return std::numbers::sqrt2;
  if (nonlinearity != "leaky_relu") fail("calculate_gain", "there is no nonlinearity ", quote(nonlinearity));
  return std::sqrt(2 / (1 + std::pow(negative_slope.value_or(0.01), 2)));
}

Tensor constant_(const Tensor& tensor, Scalar value) {
  const NoGradGuard no_grad;
  return tensor.fill_(value);
}

Tensor zeros_(const Tensor& tensor) { return constant_(tensor, 0); }

Tensor ones_(const Tensor& tensor) { return constant_(tensor, 1); }

Tensor eye_(const Tensor& matrix) {
  check_matrix("eye_", matrix);
  const NoGradGuard no_grad;
  return matrix.copy_(eye(matrix.size(0), matrix.size(1), matrix.options()));
}

Tensor dirac_(const Tensor& tensor, int64_t groups) {
  if (tensor.dim() < 3 || tensor.dim() > 5) fail("dirac_", "expected 3 to 5 dimensions, got ", tensor.sizes());
  if (groups < 1 || tensor.size(0) % groups != 0)
    fail("dirac_", tensor.sizes(), " cannot be cut into ", groups, " groups");
  if (tensor.numel() == 0) return tensor;
  Tensor centre = zeros_(tensor).detach();
  while (centre.dim() > 2) centre = centre.select(2, centre.size(2) / 2);
  for (const Tensor& group : centre.chunk(groups)) eye_(group);
  return tensor;
}

Tensor uniform_(const Tensor& tensor, double low, double high) {
  const NoGradGuard no_grad;
  return is_skipping ? tensor : tensor.uniform_(low, high);
}

Tensor normal_(const Tensor& tensor, double mean, double std) {
  const NoGradGuard no_grad;
  return is_skipping ? tensor : tensor.normal_(mean, std);
}

Tensor trunc_normal_(const Tensor& tensor, double mean, double std, double low, double high) {
  const double from = (low - mean) / std;
  const double to = (high - mean) / std;
  if (!tensor.is_floating_point()) fail("trunc_normal_", "expected a floating-point tensor, got ", tensor.dtype());
  if (!(std > 0 && from <= to && from < 1e6 && to > -1e6)) {
    fail("trunc_normal_", "a normal of mean ", mean, " and deviation ", std, " has no values from ", low, " to ", high);
  }
  Generator random(default_generator().next());
  std::vector<double> values(tensor.numel());
  // Rounding to the dtype must not take a value past a bound, if there is any between them.
  const double least = std::min(value_at_least(low, tensor.dtype()), high);
  const double most = std::max(value_at_most(high, tensor.dtype()), least);
  for (double& value : values) value = std::clamp(mean + std * draw_truncated(random, from, to), least, most);
  const NoGradGuard no_grad;
  return tensor.copy_(from_blob(values.data(), tensor.sizes(), kFloat64));
}

Tensor xavier_uniform_(const Tensor& tensor, double gain) {
  const double bound = xavier_bound("xavier_uniform_", tensor, gain);
  return uniform_(tensor, -bound, bound);
}

Tensor xavier_normal_(const Tensor& tensor, double gain) {
  return normal_(tensor, 0, xavier_bound("xavier_normal_", tensor, gain) / std::numbers::sqrt3);
}

Tensor kaiming_uniform_(const Tensor& tensor, double negative_slope, FanMode mode, std::string_view nonlinearity) {
  const double bound =
      calculate_gain(nonlinearity, negative_slope) * std::sqrt(3 / fan("kaiming_uniform_", tensor, mode));
  return uniform_(tensor, -bound, bound);
}

Tensor kaiming_normal_(const Tensor& tensor, double negative_slope, FanMode mode, std::string_view nonlinearity) {
  return normal_(tensor, 0,
                 calculate_gain(nonlinearity, negative_slope) / std::sqrt(fan("kaiming_normal_", tensor, mode)));
}

Tensor sparse_(const Tensor& matrix, double sparsity, double std) {
  check_matrix("sparse_", matrix);
  check_probability("sparse_", "the sparsity", sparsity);
  const auto count = static_cast<int64_t>(std::ceil(sparsity * static_cast<double>(matrix.size(0))));
  const Tensor rows = argsort(rand(matrix.sizes(), matrix.device()), 0).narrow(0, 0, count);
  const NoGradGuard no_grad;
  return matrix.copy_(normal_(empty_like(matrix), 0, std).scatter_(0, rows, 0));
}

}  // namespace wick::nn::init
