// A convolution is a matrix product: with the windows copied out, or with two tables of offsets and no copy.
#include <wick/wick.h>

#include <iostream>

using namespace wick;

namespace {

constexpr int64_t kIn = 4;     // channels
constexpr int64_t kOut = 8;    // channels
constexpr int64_t kSide = 18;  // of the image
constexpr int64_t kResultSide = kSide - 2;

Tensor by_unfolding(const Tensor& image, const Tensor& weight) {
  const Tensor windows = unfold(image, 3)[0];  // [channels x 9 taps, windows]
  return matmul(weight.flatten(1), windows);
}

Tensor by_offsets(const Tensor& image, const Tensor& weight) {
  std::vector<int64_t> windows(kResultSide * kResultSide);  // where each starts in the image
  for (int64_t i = 0; i < kResultSide * kResultSide; ++i) windows[i] = i / kResultSide * kSide + i % kResultSide;
  std::vector<int64_t> taps(kIn * 9);  // where each lies in any window
  for (int64_t i = 0; i < kIn * 9; ++i) taps[i] = i / 9 * kSide * kSide + i % 9 / 3 * kSide + i % 3;

  Tensor result = zeros({kOut, std::ssize(windows)});
  const float* x = image.data_ptr<float>();
  const float* w = weight.data_ptr<float>();
  float* y = result.data_ptr<float>();
  for (size_t out = 0; out < kOut; ++out) {
    for (size_t i = 0; i < windows.size(); ++i) {
      for (size_t t = 0; t < taps.size(); ++t) {
        y[out * windows.size() + i] += w[out * taps.size() + t] * x[windows[i] + taps[t]];
      }
    }
  }
  return result;
}

// Two results of a filter of three taps, from four products instead of six.
Tensor by_winograd(const Tensor& d, const Tensor& g) {
  const Tensor data = stack({d[0] - d[2], d[1] + d[2], d[2] - d[1], d[1] - d[3]});
  const Tensor filter = stack({g[0], (g[0] + g[1] + g[2]) / 2, (g[0] - g[1] + g[2]) / 2, g[2]});
  const Tensor m = data * filter;
  return stack({m[0] + m[1] + m[2], m[1] - m[2] - m[3]});
}

bool agrees(const char* name, const Tensor& found, const Tensor& wanted) {
  const auto difference = abs(found.flatten() - wanted.flatten()).max().item<double>();
  std::cout << name << " differs by " << difference << '\n';
  return difference < 1e-4;
}

}  // namespace

int main() {
  const Tensor image = randn({1, kIn, kSide, kSide}).requires_grad_();
  const Tensor weight = randn({kOut, kIn, 3, 3});
  const Tensor y = conv2d(image, weight);
  std::cout << "the image has " << image.nbytes() << " bytes, and its windows " << unfold(image, 3).nbytes() << '\n';
  bool right = agrees("unfolding", by_unfolding(image, weight), y);
  right &= agrees("the sum of offsets", by_offsets(image, weight), y);

  const Tensor dy = randn_like(y);
  y.backward(dy);
  right &= agrees("the transposed convolution", conv_transpose2d(dy, weight), image.grad());

  const Tensor data = randn(4);
  const Tensor filter = randn(3);
  right &= agrees("Winograd's way", by_winograd(data, filter), conv1d(data.view({1, 4}), filter.view({1, 1, 3})));
  return right ? 0 : 1;
}
