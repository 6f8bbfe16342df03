// Activations, and the other steps between the layers of a network.
#pragma once

#include <cstdint>
#include <string_view>

#include "wick/tensor.h"

namespace wick {

/// max(x, 0).
Tensor relu(const Tensor& input);
/// x sigmoid(x).
Tensor silu(const Tensor& input);
/// `approximate` is "none" or "tanh".
Tensor gelu(const Tensor& input, std::string_view approximate = "none");
/// x where it is positive, and negative_slope * x elsewhere.
Tensor leaky_relu(const Tensor& input, double negative_slope = 0.01);
/// x where it is positive, and alpha (e^x - 1) elsewhere.
Tensor elu(const Tensor& input, double alpha = 1);
/// x where it is positive, and alpha (e^(x / alpha) - 1) elsewhere.
Tensor celu(const Tensor& input, double alpha = 1);
/// leaky_relu() with the slopes in `weight`: one, or one for each channel of [N, C, ...].
Tensor prelu(const Tensor& input, const Tensor& weight);
/// `value` where x is at most `limit`, and x elsewhere.
Tensor threshold(const Tensor& input, double limit, double value);
/// x / (1 + |x|).
Tensor softsign(const Tensor& input);
/// x - tanh(x).
Tensor tanhshrink(const Tensor& input);
/// The multiple of elu() that keeps mean 0 and variance 1.
Tensor selu(const Tensor& input);
/// log(1 + e^(beta x)) / beta, or just x where beta x is above the threshold.
Tensor softplus(const Tensor& input, double beta = 1, double threshold = 20);
/// log(sigmoid(x)), computed without overflow.
Tensor log_sigmoid(const Tensor& input);
/// x tanh(softplus(x)).
Tensor mish(const Tensor& input);
/// clamp() of a floating-point tensor, with bounds by default.
Tensor hardtanh(const Tensor& input, double min_val = -1, double max_val = 1);
/// hardtanh(x, 0, 6).
Tensor relu6(const Tensor& input);
/// relu6(x + 3) / 6.
Tensor hardsigmoid(const Tensor& input);
/// x hardsigmoid(x).
Tensor hardswish(const Tensor& input);
/// The first half of `dim` times the sigmoid of the second.
Tensor glu(const Tensor& input, int64_t dim = -1);

/// exp(x) / sum(exp(x)) along `dim`.
Tensor softmax(const Tensor& input, int64_t dim);
/// The logarithm of softmax, computed without overflow.
Tensor log_softmax(const Tensor& input, int64_t dim);
/// When `train` is set, zeroes each element with probability `p` and divides the others by 1 - p.
Tensor dropout(const Tensor& input, strict::Double p = 0.5, strict::Bool train = true);
/// The same for whole channels of [N, C, H, W].
Tensor dropout2d(const Tensor& input, strict::Double p = 0.5, strict::Bool train = true);

}  // namespace wick

// clang-format off
#define WICK_ACTIVATION_OPS(X, OWN) X(relu) X(silu) X(gelu) X(leaky_relu) X(elu) X(celu) X(prelu) X(threshold) \
  OWN(softsign) OWN(tanhshrink) X(selu) X(softplus) X(log_sigmoid) X(mish) X(hardtanh) X(relu6) X(hardsigmoid) \
  X(hardswish) X(glu) X(softmax) X(log_softmax) X(dropout) OWN(dropout2d)
// clang-format on
