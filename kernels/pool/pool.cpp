// The variants of pooling, and their references.
#include "kernels/pool/pool.h"

#include <algorithm>
#include <cmath>

#include "kernels/carry.h"

namespace wick::kernels {
namespace {

// The window of one element of y, in one channel of one image.
struct Window {
  int64_t index;  // in y
  Span rows;
  Span columns;

  int64_t taps() const { return rows.count * columns.count; }
  int64_t pixel(const PoolProblem& p, int64_t tap) const {
    const int64_t row = rows.first + tap / columns.count * p.rows.dilation;
    return row * p.columns.size + columns.first + tap % columns.count * p.columns.dilation;
  }
};

// One channel of one image.
struct Plane {
  const PoolProblem& p;
  int64_t image;
  int64_t channel;

  int64_t index(int64_t pixel) const { return (image * p.rows.size * p.columns.size + pixel) * p.channels + channel; }

  template <class Body>
  void for_each_window(const Body& body) const {
    for (int64_t r = 0; r < p.rows.windows; ++r) {
      for (int64_t c = 0; c < p.columns.windows; ++c) {
        const int64_t pixel = (image * p.rows.windows + r) * p.columns.windows + c;
        body(Window{pixel * p.channels + channel, p.rows.span(r), p.columns.span(c)});
      }
    }
  }
};

// Calls body(window, value), where value(tap) reads x.
template <class Body>
void gather(const PoolProblem& p, Input x, const Body& body) {
  for (int64_t i = 0; i < p.batch * p.channels; ++i) {
    const Plane plane{p, i / p.channels, i % p.channels};
    plane.for_each_window(
        [&](const Window& window) { body(window, [&](int64_t tap) { return x[plane.index(window.pixel(p, tap))]; }); });
  }
}

// Makes dx the sum of share(window, tap) over all windows.
template <class Share>
void scatter(const Context& context, const PoolProblem& p, Output dx, const Share& share) {
  const int64_t pixels = p.rows.size * p.columns.size;
  const Scratch<double> sums(context, pixels);
  for (int64_t i = 0; i < p.batch * p.channels; ++i) {
    const Plane plane{p, i / p.channels, i % p.channels};
    std::fill_n(sums.data(), pixels, 0);
    plane.for_each_window([&](const Window& window) {
      for (int64_t tap = 0; tap < window.taps(); ++tap) sums[window.pixel(p, tap)] += share(window, tap);
    });
    for (int64_t pixel = 0; pixel < pixels; ++pixel) dx.set(plane.index(pixel), sums[pixel]);
  }
}

void reference_max(const Context& /*context*/, const MaxPoolArgs& args) {
  gather(args.problem, args.x, [&](const Window& window, const auto& value) {
    double largest = -HUGE_VAL;
    int64_t winner = 0;
    for (int64_t tap = 0; tap < window.taps(); ++tap) {
      const double candidate = value(tap);
      if (candidate <= largest || (std::isnan(largest) && !std::isnan(candidate))) continue;
      largest = candidate;
      winner = tap;
    }
    args.y.set(window.index, largest);
    if (args.winners) args.winners.set_integer(window.index, winner);
  });
}

void reference_max_backward(const Context& context, const MaxPoolBackwardArgs& args) {
  scatter(context, args.problem, args.dx, [&](const Window& window, int64_t tap) {
    return args.winners.integer(window.index) == tap ? args.dy[window.index] : 0;
  });
}

void reference_average(const Context& /*context*/, const AveragePoolArgs& args) {
  gather(args.problem, args.in, [&](const Window& window, const auto& value) {
    CompensatedDouble sum;
    for (int64_t tap = 0; tap < window.taps(); ++tap) sum += value(tap);
    args.out.set(window.index, sum.value() / static_cast<double>(args.divisor.of(window.rows, window.columns)));
  });
}

void reference_average_backward(const Context& context, const AveragePoolArgs& args) {
  scatter(context, args.problem, args.out, [&](const Window& window, int64_t /*tap*/) {
    return args.in[window.index] / static_cast<double>(args.divisor.of(window.rows, window.columns));
  });
}

template <auto kArray, class Args>
bool has_float32(const Args& args) {
  return fits_float32((args.*kArray).dtype);
}

// clang-format off
constexpr Variant<MaxPoolArgs> kMaxVariants[] = {
    WICK_GPU_VARIANT(kCuda, cuda::max_pool)
    WICK_SIMD_VARIANT(max_pool, has_float32<&MaxPoolArgs::x>)
    {Backend::kReference, reference_max}};

constexpr Variant<MaxPoolBackwardArgs> kMaxBackwardVariants[] = {
    WICK_GPU_VARIANT(kCuda, cuda::max_pool_backward)
    WICK_SIMD_VARIANT(max_pool_backward, has_float32<&MaxPoolBackwardArgs::dy>)
    {Backend::kReference, reference_max_backward}};

constexpr Variant<AveragePoolArgs> kAverageVariants[] = {
    WICK_GPU_VARIANT(kCuda, cuda::average_pool)
    WICK_SIMD_VARIANT(average_pool, has_float32<&AveragePoolArgs::in>)
    {Backend::kReference, reference_average}};

constexpr Variant<AveragePoolArgs> kAverageBackwardVariants[] = {
    WICK_GPU_VARIANT(kCuda, cuda::average_pool_backward)
    WICK_SIMD_VARIANT(average_pool_backward, has_float32<&AveragePoolArgs::in>)
    {Backend::kReference, reference_average_backward}};
// clang-format on

}  // namespace

constinit const Kernel<MaxPoolArgs> max_pool{"max_pool", kMaxVariants};
constinit const Kernel<MaxPoolBackwardArgs> max_pool_backward{"max_pool_backward", kMaxBackwardVariants};
constinit const Kernel<AveragePoolArgs> average_pool{"average_pool", kAverageVariants};
constinit const Kernel<AveragePoolArgs> average_pool_backward{"average_pool_backward", kAverageBackwardVariants};

}  // namespace wick::kernels
