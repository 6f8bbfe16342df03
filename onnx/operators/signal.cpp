// Fourier transforms, and the windows and filter banks that go with them. They compute in float64 by matrix products,
// and so have gradients.
#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "onnx/operators/axes.h"
#include "onnx/operators/row.h"

namespace wick::onnx {
namespace {

// Up to this length, one product with the whole matrix of a transform beats splitting it.
constexpr int64_t kLongestDirect = 512;
// So that the product of two positions fits in 64 bits.
constexpr int64_t kLongest = int64_t{1} << 30;

struct Complex {
  Tensor re;
  Tensor im;  // undefined for real values

  template <class Function>
  Complex map(const Function& function) const {
    return {function(re), im.defined() ? function(im) : Tensor()};
  }
  Complex conjugate() const { return {re, im.defined() ? -im : im}; }
};

// `b` must have both parts.
template <class Product>
Complex multiply(const Complex& a, const Complex& b, const Product& times) {
  if (!a.im.defined()) return {times(a.re, b.re), times(a.re, b.im)};
  return {times(a.re, b.re) - times(a.im, b.im), times(a.re, b.im) + times(a.im, b.re)};
}

// exp(-2 pi i k / n) for each integer k.
Complex roots(const Tensor& k, int64_t n) {
  const Tensor angles = k.remainder(n).to(kFloat64) * (-2 * std::numbers::pi / static_cast<double>(n));
  return {cos(angles), sin(angles)};
}

// The roots for the products of a row's and a column's number.
Complex twiddles(int64_t rows, int64_t columns, int64_t n, Device device) {
  return roots(arange(rows, device).unsqueeze(1) * arange(columns, device), n);
}

// The last dimension cut, or filled up with zeros.
Complex resized(const Complex& x, int64_t length) {
  const int64_t gain = length - x.re.size(-1);
  return x.map([&](const Tensor& part) { return gain <= 0 ? part.narrow(-1, 0, length) : pad(part, {0, gain}); });
}

Complex transform(const Complex& x, int64_t bins);

Complex inverse_transform(const Complex& x) {
  const int64_t n = x.re.size(1);
  return transform(x.conjugate(), n).conjugate().map([&](const Tensor& part) { return part / n; });
}

// Bluestein's algorithm: as 2 j k = j^2 + k^2 - (k - j)^2, a transform is a convolution, which may have any length.
Complex transform_by_convolution(const Complex& x) {
  const int64_t n = x.re.size(1);
  const auto length = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * n - 1)));
  const Tensor j = arange(length, x.re.device()).unsqueeze(0);
  const Complex around = roots(square(minimum(j, length - j)), 2 * n), chirp = resized(around, n);
  const Complex spectrum = transform(resized(multiply(x, chirp, mul), length), length);
  return multiply(resized(inverse_transform(multiply(spectrum, transform(around.conjugate(), length), mul)), n), chirp,
                  mul);
}

// The first `bins` values of the transform of each row.
Complex transform(const Complex& x, int64_t bins) {
  const int64_t rows = x.re.size(0), n = x.re.size(1);
  const Device device = x.re.device();
  if (n <= kLongestDirect) return multiply(x, twiddles(n, bins, n, device), matmul);
  auto a = static_cast<int64_t>(std::sqrt(static_cast<double>(n)));
  while (n % a != 0) --a;
  if (a == 1) return resized(transform_by_convolution(x), bins);

  // Cooley and Tukey's step: with a row as a matrix [a, b], transform its columns, twiddle, and transform its rows.
  const int64_t b = n / a;
  const auto regroup = [&](const Complex& z, int64_t inner, const Shape& shape) {
    return z.map([&](const Tensor& part) { return part.reshape({rows, n / inner, inner}).mT().reshape(shape); });
  };
  const Complex columns = transform(regroup(x, b, {rows * b, a}), a).map([&](const Tensor& part) {
    return part.reshape({rows, b, a});
  });
  const Complex turned = multiply(columns, twiddles(b, a, n, device), mul);
  return resized(regroup(transform(regroup(turned, a, {rows * a, b}), b), b, {rows, n}), bins);
}

// The transform of length `n` along an axis of [..., 1 or 2], whose last dimension holds the real and imaginary parts.
Tensor fourier(const Tensor& input, int64_t axis, int64_t n, bool inverse, bool onesided) {
  const int64_t parts = input.size(-1), bins = onesided ? n / 2 + 1 : n;
  if (!input.is_floating_point() || (parts != 1 && parts != 2)) {
    stop("expected real numbers [..., 1] or complex ones [..., 2], got ", input.dtype(), " ", input.sizes());
  }
  if (onesided && parts != (inverse ? 2 : 1)) stop("a one-sided transform has a real signal and a complex spectrum");
  if (n < 1 || n > kLongest) stop("a transform cannot have the length ", n);
  const Tensor moved = input.to(kFloat64).movedim(axis, -2);
  Shape shape = moved.sizes().slice(0, moved.dim() - 2);
  const Tensor rows = moved.reshape({shape.numel(), moved.size(-2), parts});
  Complex x{rows.select(2, 0), parts == 2 ? rows.select(2, 1) : Tensor()};
  if (inverse && onesided) {
    // Each bin stands for its mirror image too, unless it is its own.
    const Tensor counts = where((arange(bins, input.device()) * 2).remainder(n) == 0, 1, 2);
    x = resized(x, bins).map([&](const Tensor& part) { return part * counts; });
  }
  const Complex y = inverse ? inverse_transform(resized(x, n)) : transform(resized(x, n), bins);
  const Tensor result = inverse && onesided ? y.re.unsqueeze(2) : stack({y.re, y.im}, 2);
  return result.to(input.dtype()).unflatten(0, shape).movedim(-2, axis);
}

Run prepare_dft(Setup& node) {
  if (node.opset() < 20 && node.has_input(2)) node.refuse("with an axis as an input before opset 20");
  return [fallback = node.opset() < 20 ? node.integer("axis", 1) : -2, inverse = node.flag("inverse"),
          onesided = node.flag("onesided")](Call& c) {
    const Tensor x = c[0];
    const int64_t axis = axis_in(c.has(2) ? integer_at(c, 2) : fallback, x.dim());
    if (axis == x.dim() - 1) stop("the last axis holds the parts of a number, and cannot be transformed");
    const int64_t size = std::min(x.size(axis), 2 * kLongest);
    c.set(fourier(x, axis,
                  c.has(1)              ? integer_at(c, 1)
                  : inverse && onesided ? 2 * (size - 1)
                                        : size,
                  inverse, onesided));
  };
}

Run prepare_stft(Setup& node) {
  return [onesided = node.flag("onesided", true)](Call& c) {
    const Tensor x = c[0], window = c[2];
    check_rank("the signal", x, 3);
    const int64_t step = integer_at(c, 1);
    const int64_t length = c.has(3) ? integer_at(c, 3) : c.has(2) ? window.numel() : x.size(1);
    if (step < 1 || length < 1 || length > x.size(1)) {
      stop("a signal of ", x.size(1), " samples has no frames of ", length, " in steps of ", step);
    }
    if (c.has(2) && window.sizes() != Shape(length)) stop("the window must be [", length, "], not ", window.sizes());
    const Tensor samples =
        arange(0, x.size(1) - length + 1, step, x.device()).unsqueeze(1) + arange(length, x.device());
    Tensor frames = index_select(x, 1, samples.flatten()).unflatten(1, samples.sizes());
    if (c.has(2)) frames = frames * window.unsqueeze(1);
    c.set(fourier(frames, 2, length, false, onesided));
  };
}

// a0 - a1 cos(t) + a2 cos(2 t), where t goes round once over the window.
Run cosine_window(Setup& node, double a0, double a1, double a2) {
  return [=, periodic = node.flag("periodic", true), dtype = node.dtype("output_datatype", kFloat32)](Call& c) {
    const int64_t size = integer_at(c, 0);
    if (size < 0) stop("a window cannot have the size ", size);
    const Tensor t = arange(size, kFloat64) * (2 * std::numbers::pi) / (periodic ? size : size - 1);
    c.set((a0 - a1 * cos(t) + a2 * cos(2 * t)).to(dtype));
  };
}

Run prepare_hann(Setup& node) { return cosine_window(node, 0.5, 0.5, 0); }
Run prepare_blackman(Setup& node) { return cosine_window(node, 0.42, 0.5, 0.08); }

Run prepare_hamming(Setup& node) {
  if (node.opset() < 29) return cosine_window(node, 25.0 / 46, 21.0 / 46, 0);
  return cosine_window(node, node.real("alpha", 0.54F), node.real("beta", 0.46F), 0);
}

// Band i is a triangle over the bins at the edges i, i + 1 and i + 2, which lie evenly on the mel scale. As in ONNX's
// own evaluator, the last edge lies one step below the upper frequency.
Run prepare_mel_weight_matrix(Setup& node) {
  return [dtype = node.dtype("output_datatype", kFloat32)](Call& c) {
    const int64_t bands = integer_at(c, 0), n = integer_at(c, 1), rate = integer_at(c, 2);
    const auto lower = c.number(3).to<double>(), upper = c.number(4).to<double>();
    if (std::min({bands, n, rate}) < 1 || std::max(bands, n) > kLongest || !(lower >= 0 && upper >= lower)) {
      stop("cannot make ", bands, " bands from ", lower, " to ", upper, " Hz for ", n, " samples at ", rate, " Hz");
    }
    const double low = std::log1p(lower / 700), step = (std::log1p(upper / 700) - low) / static_cast<double>(bands + 2);
    const Tensor hertz = lower + (700 + lower) * expm1(arange(bands + 2, kFloat64) * step);
    const Tensor edges = floor(hertz * (n + 1) / rate), bins = arange(n / 2 + 1, kFloat64).unsqueeze(1);
    const Tensor left = edges.narrow(0, 0, bands), peak = edges.narrow(0, 1, bands), right = edges.narrow(0, 2, bands);
    const Tensor slopes = where(bins < peak, (bins - left) / (peak - left), (right - bins) / (right - peak));
    c.set(where(bins == peak, 1, where(logical_and(bins > left, bins < right), slopes, 0)).to(dtype));
  };
}

}  // namespace

WICK_ONNX_OPERATOR(BlackmanWindow, 17, {1}, prepare_blackman);
WICK_ONNX_OPERATOR(DFT, 17, {1, 3}, prepare_dft);
WICK_ONNX_OPERATOR(HammingWindow, 17, {1}, prepare_hamming);
WICK_ONNX_OPERATOR(HannWindow, 17, {1}, prepare_hann);
WICK_ONNX_OPERATOR(MelWeightMatrix, 17, {5}, prepare_mel_weight_matrix);
WICK_ONNX_OPERATOR(STFT, 17, {2, 4}, prepare_stft);

}  // namespace wick::onnx
