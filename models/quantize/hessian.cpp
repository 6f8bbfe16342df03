// Sums a Hessian, damps, orders and factors it, and hands the factor to the rounding kernel.
#include "models/quantize/hessian.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/quantized/panel.h"
#include "runtime/ops/compact.h"
#include "runtime/quote.h"
#include "wick/ops.h"

namespace wick::models {
namespace {

constexpr int64_t kStripValues = 1 << 21;
constexpr int64_t kPanels = 5;        // of a Hessian, of which those above the diagonal are not computed
constexpr int64_t kSmallSquare = 32;  // it is factored by plain loops

// With n columns and s samples, H's diagonal grows by kOwnDamping n / s of itself and kEvenDamping n / s of its median.
// They were chosen on SmolLM2-135M, where a third more or less changes the divergence by a few percent.
constexpr double kOwnDamping = 0.6;
constexpr double kEvenDamping = 0.3;
constexpr double kLeastDamping = 0.01;
constexpr double kLongestInput = 10;  // in medians

// Calls convert(first row, float32 rows) for strips, so that no large matrix is widened whole.
template <class Convert>
CompactMatrix by_strips(const Conversion& matrix, const Tick& tick, const Convert& convert) {
  const Shape sizes = matrix.held.sizes();
  const CompactMatrix result = empty_compact(sizes[0], sizes[1], matrix.type);
  const int64_t step = kernels::round_up(kStripValues / sizes[1] + 1, kernels::kPanelRows);
  for (int64_t first = 0; first < sizes[0]; first += step) {
    tick();
    const int64_t count = std::min(step, sizes[0] - first);
    const Tensor strip = widen(matrix.held.rows(first, count)).detach().cpu();
    try {
      result.rows(first, count).values.copy_(convert(first, strip).values);
    } catch (const OutOfMemory&) {
      throw;
    } catch (const Error& error) {
      fail(quote(matrix.name), error.what());
    }
  }
  return result;
}

float median_of(const Tensor& values) {
  std::vector<float> all = values.flatten().to_vector<float>();
  std::nth_element(all.begin(), all.begin() + std::ssize(all) / 2, all.end());
  return all[all.size() / 2];
}

// The factors [rows, 1] that shorten each row to at most so many times the median row's length.
Tensor shortening(const Tensor& rows, double most) {
  const Tensor lengths = sqrt(sum(square(rows), 1, true));
  if (!all(isfinite(lengths)).item<bool>()) fail("quantize", "the model's activations on this text are not finite");
  const double limit = most * median_of(lengths);
  return limit > 0 ? limit / maximum(lengths, limit) : ones_like(lengths);
}

// The columns with the largest inputs go first, while most others are left to cancel their errors. But runs of each of
// the `sizes`, which descend to 1, stay together.
std::vector<int64_t> activation_order(const std::vector<float>& energies, const std::vector<int64_t>& sizes) {
  std::vector<int64_t> order(energies.size());
  std::iota(order.begin(), order.end(), 0);
  std::vector<std::vector<double>> totals;
  for (const int64_t size : sizes) {
    std::vector<double>& total = totals.emplace_back(energies.size() / size);
    for (const int64_t column : order) total[column / size] += energies[column];
  }
  std::sort(order.begin(), order.end(), [&](int64_t a, int64_t b) {
    for (size_t i = 0; i < sizes.size(); ++i) {
      if (a / sizes[i] != b / sizes[i])
        return std::pair(totals[i][b / sizes[i]], a) < std::pair(totals[i][a / sizes[i]], b);
    }
    return false;
  });
  return order;
}

void factor_small(const Tensor& square, const Tensor& inverse) {
  const int64_t n = square.size(0);
  std::vector<double> r = square.to(kFloat64).to_vector<double>();
  std::vector<double> inverted(n * n);
  for (int64_t k = n - 1; k >= 0; --k) {
    const double pivot = std::sqrt(r[k * n + k]);
    for (int64_t i = 0; i < n; ++i) r[k * n + i] = i <= k ? r[k * n + i] / pivot : 0;
    for (int64_t j = 0; j < k; ++j) {
      for (int64_t i = 0; i <= j; ++i) r[j * n + i] -= r[k * n + j] * r[k * n + i];
    }
  }
  for (int64_t k = 0; k < n; ++k) {
    inverted[k * n + k] = 1 / r[k * n + k];
    for (int64_t j = 0; j < k; ++j) {
      for (int64_t i = 0; i <= j; ++i) inverted[k * n + i] -= r[k * n + j] * inverted[j * n + i] / r[k * n + k];
    }
  }
  square.copy_(tensor(r, kFloat64).view({n, n}));
  inverse.copy_(tensor(inverted, kFloat64).view({n, n}));
}

// Cholesky's factoring from the last row up: replaces H by the lower triangular R with H = R^T R, and fills the lower
// triangle of `inverse` with R^-1. By halves, nearly all of it is matrix products.
void factor(const Tensor& square, const Tensor& inverse) {
  const int64_t n = square.size(0);
  if (n <= kSmallSquare) return factor_small(square, inverse);
  const auto quarter = [n, cut = kernels::round_up(n / 2, kSmallSquare)](const Tensor& whole, int row, int column) {
    return whole.narrow(0, row * cut, row == 0 ? cut : n - cut).narrow(1, column * cut, column == 0 ? cut : n - cut);
  };
  factor(quarter(square, 1, 1), quarter(inverse, 1, 1));
  const Tensor below = matmul(quarter(inverse, 1, 1).t(), quarter(square, 1, 0));
  quarter(square, 1, 0).copy_(below);
  quarter(square, 0, 1).zero_();
  factor(quarter(square, 0, 0).sub_(matmul(below.t(), below)), quarter(inverse, 0, 0));
  quarter(inverse, 1, 0).sub_(matmul(matmul(quarter(inverse, 1, 1), below), quarter(inverse, 0, 0)));
}

// A view, of a contiguous square.
Tensor diagonal_of(const Tensor& square) { return square.flatten().slice(0, 0, square.numel(), square.size(0) + 1); }

}  // namespace

CompactMatrix convert(const Conversion& matrix, const Tick& tick) {
  if (matrix.held.type() == matrix.type) return matrix.held;
  return by_strips(matrix, tick, [&](int64_t /*first*/, const Tensor& strip) {
    if (!matrix.type.is_quantized()) return compact(strip, matrix.type);
    return round_matrix(strip, {.format = matrix.type.quantization});
  });
}

void Hessian::add(const LayerInput& rounded, const std::optional<LayerInput>& exact) {
  // An error counts for less beside a long residual, since a norm follows. And a few tokens, such as the first of a
  // sequence, can have inputs so much larger than the others that those would have no say.
  Tensor shares = exact ? shortening(exact->residual, 1) : ones({1, 1}, rounded.x.device());
  shares = shares * shortening(rounded.x * shares, kLongestInput);
  const Tensor z = rounded.x * shares;
  if (exact) {
    const Tensor lost =
        compact_linear(exact->x - rounded.x, matrices_[0].held, {}, {.residual = exact->residual - rounded.residual});
    const Tensor drift = matmul(lost.mul_(shares).t(), z);
    drift_ = drift_.defined() ? drift_.add_(drift) : drift;
  }

  const int64_t n = z.size(1);
  if (!lower_.defined()) lower_ = zeros({n, n}, z.device());
  const int64_t step = kernels::round_up(kernels::ceil_div(n, kPanels), 64);
  for (int64_t first = 0; first < n; first += step) {
    const int64_t end = std::min(first + step, n);
    lower_.slice(0, first, end).slice(1, 0, end).add_(matmul(z.slice(1, first, end).t(), z.slice(1, 0, end)));
  }
}

std::vector<CompactMatrix> Hessian::round(int64_t samples, const Tick& tick) {
  Tensor square = tril(std::exchange(lower_, {}).cpu());
  square = (square + tril(square, -1).t()).contiguous();
  const int64_t n = square.size(0);

  // The fewer samples there are for each column, the more H is drawn to its diagonal, and that to its median.
  const double doubt = static_cast<double>(n) / static_cast<double>(samples);
  const Tensor diagonal = diagonal_of(square);
  const double typical = std::max<double>({median_of(diagonal), 1e-4 * mean(diagonal).item<double>(), 1e-20});
  // From a handful of samples, even the diagonal is mostly chance.
  diagonal.mul_(1 + kLeastDamping + kOwnDamping * doubt)
      .add_(typical * (kLeastDamping + kEvenDamping * doubt * (1 + 8 / static_cast<double>(samples))));

  std::vector<int64_t> runs = {kernels::kStep, 1};
  for (const Conversion& matrix : matrices_) {
    kernels::with_format(matrix.type.quantization, [&]<class F>(F) {
      runs.insert(runs.end(), {F::kValues, F::kGroup});
    });
  }
  std::sort(runs.rbegin(), runs.rend());
  const Tensor order = tensor(activation_order(diagonal.to_vector<float>(), runs));
  square = index_select(square, 0, order);
  square = index_select(square, 1, order).div_(typical);
  Tensor shift;  // of the weights
  {
    const Tensor inverse = zeros({n, n});
    factor(square, inverse);
    if (drift_.defined()) {
      shift = linear(matmul(index_select(std::exchange(drift_, {}).cpu(), 1, order), inverse), inverse);
      shift = index_select(shift, 1, argsort(order)).div_(typical * (1 + doubt));
    }
  }
  const Tensor pivots = diagonal_of(square).clone(MemoryFormat::Contiguous);
  const Tensor weights = pivots * pivots;
  square.div_(pivots.unsqueeze(1));
  const kernels::ErrorFeedback feedback{order.data_ptr<int64_t>(), square.data_ptr<float>(), weights.data_ptr<float>()};

  std::vector<CompactMatrix> results;
  results.reserve(matrices_.size());
  for (const Conversion& matrix : matrices_) {
    results.push_back(by_strips(matrix, tick, [&](int64_t first, const Tensor& strip) {
      const Tensor target = shift.defined() ? strip + shift.narrow(0, first, strip.size(0)) : strip;
      return round_matrix(target, {.format = matrix.type.quantization, .feedback = feedback});
    }));
  }
  return results;
}

}  // namespace wick::models
