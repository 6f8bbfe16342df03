// Operators that scale values to a standard size: over a batch, a sample's channels, or the last dimensions.
#include <algorithm>

#include "onnx/operators/numbers.h"

namespace wick::onnx {
namespace {

float epsilon_of(Setup& node, float fallback = 1e-5F) {
  const float epsilon = node.real("epsilon", fallback);
  if (!(epsilon >= 0)) node.refuse("with epsilon = ", epsilon);
  return epsilon;
}

// The type of the statistics that a node gives. They are computed in float32 or better, whichever it is.
DType stash_type_of(Setup& node) {
  const DType dtype = node.dtype("stash_type", kFloat32);
  if (!is_floating_point(dtype)) node.refuse("with statistics in ", dtype);
  return dtype;
}

// A parameter in a type that the kernels take beside x, which is float64 just if x is. An undefined one stays so.
Tensor beside(const Tensor& x, const Tensor& parameter) {
  if (!parameter.defined() || (parameter.dtype() == kFloat64) == (x.dtype() == kFloat64)) return parameter;
  return parameter.to(x.dtype() == kFloat64 ? kFloat64 : kFloat32);
}

void check_has_channels(const Tensor& x) {
  if (x.dim() < 2) stop("the input must be [N, C, ...], not ", x.sizes());
}

// The running statistics move towards the batch's. Unlike PyTorch's, that variance is divided by the whole count.
void set_running_statistics(Call& c, const Tensor& x, double momentum) {
  Shape axes = axes_or_all({}, x.dim());
  axes.erase(1);
  const auto set = [&](size_t i, const Tensor& current) {
    const Tensor before = c[i + 2].detach();
    if (before.sizes() != current.sizes()) stop("the statistics ", before.sizes(), " do not fit ", x.sizes());
    c.set((widened(before) * momentum + current * (1 - momentum)).to(before.dtype()), i);
  };
  if (c.wants(1)) set(1, mean(x, axes));
  if (c.wants(2)) set(2, var(x, axes, false));
}

Run prepare_batch_norm(Setup& node) {
  const bool training = node.opset() >= 14 && node.flag("training_mode");
  if (!training && node.outputs() > 1) node.refuse("that gives statistics without training_mode");
  if (node.opset() < 9 && !node.flag("spatial", true)) node.refuse("with spatial = 0");
  return [training, epsilon = epsilon_of(node), momentum = node.real("momentum", 0.9F)](Call& c) {
    const bool is_vector = c[0].dim() == 1;  // and so has one channel
    const Tensor x = is_vector ? c[0].unsqueeze(1) : c[0];
    const auto statistic = [&](size_t i) { return training ? Tensor() : beside(x, c[i].detach()); };
    const Tensor y = batch_norm(x, beside(x, c[1]), beside(x, c[2]), statistic(3), statistic(4), training, 0, epsilon);
    if (training) set_running_statistics(c, widened(x.detach()), momentum);
    c.set(is_vector ? y.squeeze(1) : y);
  };
}

// Scale and bias have `entries` values, each for as many channels.
Tensor normalize_groups(const Call& c, int64_t groups, int64_t entries, double epsilon) {
  const Tensor x = c[0];
  if (c[1].sizes() != Shape(entries) || c[2].sizes() != Shape(entries)) {
    stop("the scale ", c[1].sizes(), " and the bias ", c[2].sizes(), " must be ", Shape(entries));
  }
  if (x.numel() == 0) return x;
  if (x.size(1) % groups != 0) stop("the channels of ", x.sizes(), " do not make ", groups, " equal groups");
  const Tensor rows = widened(x).reshape({x.size(0), groups, -1});
  const Tensor y = layer_norm(rows, rows.size(2), {}, {}, epsilon).view({x.size(0), entries, -1});
  return typed_like((y * c[1].unsqueeze(1) + c[2].unsqueeze(1)).view(x.sizes()), x);
}

Run prepare_group_norm(Setup& node) {
  const int64_t groups = node.integer("num_groups");
  if (groups < 1) node.refuse("with ", groups, " groups");
  stash_type_of(node);
  return [groups, by_channel = node.opset() >= 21, epsilon = epsilon_of(node)](Call& c) {
    check_has_channels(c[0]);
    c.set(normalize_groups(c, groups, by_channel ? c[0].size(1) : groups, epsilon));
  };
}

Run prepare_instance_norm(Setup& node) {
  return [epsilon = epsilon_of(node)](Call& c) {
    const Tensor x = c[0];
    check_has_channels(x);
    // instance_norm() needs several values in each channel.
    if (x.numel() <= x.size(0) * x.size(1)) return c.set(normalize_groups(c, x.size(1), x.size(1), epsilon));
    c.set(instance_norm(x, beside(x, c[1]), beside(x, c[2]), {}, {}, true, 0, epsilon));
  };
}

// Layer normalization over the dimensions from `axis` on, or without `centred` RMS normalization.
struct RowNorm {
  bool centred;
  int64_t axis;
  double epsilon;
  DType stash_type;

  // The scale and the bias may have any shape that broadcasts to x. RMS normalization has no bias.
  Tensor operator()(const Tensor& x, const Tensor& scale, const Tensor& bias) const {
    const Shape shape = x.sizes().slice(axis_in(axis, x.dim()));
    if (x.numel() == 0) return x;
    const auto fused = [&](const Tensor& input, const Tensor& w, const Tensor& b) {
      return centred ? layer_norm(input, shape, w, b, epsilon) : rms_norm(input, shape, w, epsilon);
    };
    if (scale.sizes() == shape && (!bias.defined() || bias.sizes() == shape)) {
      return fused(x, beside(x, scale), beside(x, bias));
    }
    const Tensor y = fused(widened(x), {}, {}) * scale.expand(x.sizes());
    return bias.defined() ? y + bias.expand(x.sizes()) : y;
  }

  // Sets the outputs for the mean and for 1 / deviation, if the node has them.
  void set_statistics(Call& c, const Tensor& input, std::optional<size_t> mean_at, size_t inverse_at) const {
    if (!c.wants(inverse_at) && !(mean_at && c.wants(*mean_at))) return;
    const Shape axes = axes_or_all({}, input.dim()).slice(axis_in(axis, input.dim()));
    const Tensor x = widened(input);
    const Tensor centre = mean(x, axes, true);
    if (mean_at) c.set(centre.to(stash_type), *mean_at);
    c.set(rsqrt(mean(square(centred ? x - centre : x), axes, true) + epsilon).to(stash_type), inverse_at);
  }
};

RowNorm row_norm_of(Setup& node, bool centred) {
  return {centred, node.integer("axis", -1), epsilon_of(node), stash_type_of(node)};
}

Run prepare_layer_norm(Setup& node) {
  return [norm = row_norm_of(node, true)](Call& c) {
    c.set(typed_like(norm(c[0], c[1], c[2]), c[0]));
    norm.set_statistics(c, c[0], 1, 2);
  };
}

// The result has the type of the scale.
Run prepare_rms_norm(Setup& node) {
  return [norm = row_norm_of(node, false)](Call& c) {
    const Tensor x = c[0].dtype() == c[1].dtype() ? c[0] : widened(c[0]);
    c.set(typed_like(norm(x, c[1], {}), c[1]));
    norm.set_statistics(c, x, {}, 1);
  };
}

// The norm of input + skip + bias, which is an output too.
template <bool kCentred>
Run prepare_skip_norm(Setup& node) {
  return [norm = RowNorm{kCentred, -1, epsilon_of(node, 1e-12F), kFloat32}](Call& c) {
    const Tensor bias = c[kCentred ? 4 : 3];
    Tensor x = widened(c[0]) + c[1];
    if (bias.defined()) x = x + bias;
    c.set(typed_like(norm(x, c[2], kCentred ? c[3] : Tensor()), c[0]));
    norm.set_statistics(c, x, 1, 2);
    if (c.wants(3)) c.set(typed_like(x, c[0]), 3);
  };
}

Run prepare_lp_norm(Setup& node) {
  const int64_t p = node.integer("p", 2);
  if (p != 1 && p != 2) node.refuse("with p = ", p);
  return [p, axis = node.integer("axis", -1)](Call& c) {
    const Tensor x = as_real(c[0]);
    const Tensor length = norm(x, static_cast<double>(p), axis_in(axis, x.dim()), true);
    c.set(typed_like(x / where(length == 0, 1, length), c[0]));
  };
}

Run prepare_mean_variance_norm(Setup& node) {
  return [listed = node.has("axes") ? node.integers("axes") : std::vector<int64_t>{0, 2, 3},
          epsilon = epsilon_of(node, 1e-9F)](Call& c) {
    const Tensor x = as_real(c[0]);
    const Shape axes = axes_or_all(listed, x.dim());
    c.set(typed_like((x - mean(x, axes, true)) / (wick::std(x, axes, false, true) + epsilon), c[0]));
  };
}

// x / (bias + alpha m)^beta, where m is the mean square over `size` neighbouring channels.
Run prepare_local_response_norm(Setup& node) {
  const int64_t size = node.integer("size");
  if (size < 1) node.refuse("with size = ", size);
  return
      [size, alpha = node.real("alpha", 1e-4F), beta = node.real("beta", 0.75F), bias = node.real("bias", 1)](Call& c) {
        const Tensor x = as_real(c[0]);
        check_has_channels(x);
        if (x.numel() == 0) return c.set(c[0]);
        const int64_t before = std::min((size - 1) / 2, x.size(1));
        const int64_t after = std::min(size / 2, x.size(1));
        const Tensor squares = pad(square(x).reshape({x.size(0), 1, x.size(1), -1}), {0, 0, before, after});
        const Tensor means = avg_pool2d(squares, {before + 1 + after, 1}, 1, 0, false, true, size);
        c.set(typed_like(x * pow(add(bias, means.reshape(x.sizes()), alpha), -beta), c[0]));
      };
}

}  // namespace

WICK_ONNX_OPERATOR(BatchNormalization, 7, {5, 5, 3}, prepare_batch_norm);
WICK_ONNX_OPERATOR(GroupNormalization, 18, {3}, prepare_group_norm);
WICK_ONNX_OPERATOR(InstanceNormalization, 6, {3}, prepare_instance_norm);
WICK_ONNX_OPERATOR(RMSNormalization, 23, {2}, prepare_rms_norm);
WICK_ONNX_OPERATOR(LpNormalization, 1, {1}, prepare_lp_norm);
WICK_ONNX_OPERATOR(MeanVarianceNormalization, 9, {1}, prepare_mean_variance_norm);
WICK_ONNX_OPERATOR(LRN, 1, {1}, prepare_local_response_norm);

// ONNX Runtime writes these two into ONNX's own domain at any opset. ONNX itself has the first since 17.
WICK_ONNX_OPERATOR(LayerNormalization, 1, {2, 3, 3}, prepare_layer_norm);
WICK_ONNX_OPERATOR(SimplifiedLayerNormalization, 1, {2, 2, 2}, prepare_rms_norm);

WICK_ONNX_OPERATOR_OF_TYPE(SkipLayerNormalization, "com.microsoft.SkipLayerNormalization", 1, {3, 5, 4},
                           prepare_skip_norm<true>);
WICK_ONNX_OPERATOR_OF_TYPE(SkipSimplifiedLayerNormalization, "com.microsoft.SkipSimplifiedLayerNormalization", 1,
                           {3, 4, 4}, prepare_skip_norm<false>);

}  // namespace wick::onnx
