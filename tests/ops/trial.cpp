// Draws, lays out and differentiates the arguments of the op table.
#include "tests/ops/trial.h"

#include <cmath>
#include <limits>
#include <random>

#include "wick/random.h"

namespace wick::test {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

double draw_value(const Arg& arg, DType dtype, int64_t position, std::mt19937_64& random) {
  constexpr double kExtremeValues[kExtremes] = {0,   -0.0, 1e-20, 1e-4, -1e-4, 1,         -1,         20,  -20,
                                                100, -100, 1e4,   -1e4, 1e30,  kInfinity, -kInfinity, kNaN};
  // The standard fixes the engine's output but not that of its distributions.
  const uint64_t bits = random();
  const double uniform = static_cast<double>(bits >> 11U) * 0x1p-53;
  const double sign = arg.kind == Arg::kPositive || dtype == kUInt8 || (bits & 1U) != 0 ? 1 : -1;
  if (arg.kind == Arg::kIndex) return std::floor(uniform * static_cast<double>(arg.bound));
  if (dtype == kBool) return uniform < 0.6 ? 1 : 0;
  if (!is_floating_point(dtype)) return sign * std::floor(uniform * 5);
  if (arg.kind == Arg::kExtreme) return kExtremeValues[position % kExtremes];
  return sign * (0.125 + 2 * uniform);
}

bool can_broadcast(const Shape& shape) { return !shape.empty() && shape.numel() > 0; }

// A tensor like `like` in `layout`, whose values are not set.
Tensor room_for(const Tensor& like, Layout layout, Device device) {
  const auto filled = [&](const Shape& shape) {
    return full(shape, like.is_floating_point() ? kNaN : 1, like.options().device(device));
  };
  Shape shape = like.sizes();
  if (layout == Layout::kStepped) {
    shape.push_back(2);
    return filled(shape).select(-1, 1);
  }
  if (layout == Layout::kPadded && !shape.empty()) {
    return filled(with(shape, -1, shape.back() + 3)).narrow(-1, 1, shape.back());
  }
  if (layout == Layout::kReversed) {
    Shape dims = shape;
    for (int64_t d = 0; d < like.dim(); ++d) {
      dims[d] = like.dim() - 1 - d;
      shape[d] = like.size(dims[d]);
    }
    return filled(shape).permute(dims);
  }
  return filled(shape);
}

}  // namespace

const char* to_string(Layout layout) {
  constexpr const char* kNames[] = {"contiguous", "reversed", "stepped", "padded", "broadcast"};
  return kNames[static_cast<int>(layout)];
}

Device tested_device() { return cuda::is_available() ? kCUDA : kCPU; }

Tensors draw(const Sample& sample, DType dtype, Layout layout, uint64_t seed) {
  std::mt19937_64 random(seed);
  Tensors tensors;
  for (const Arg& arg : sample) {
    const DType own = arg.kind == Arg::kMask ? kBool : arg.kind == Arg::kIndex ? kInt64 : dtype;
    const int64_t count = arg.shape.numel();
    const int64_t period = layout == Layout::kBroadcast && can_broadcast(arg.shape) ? count / arg.shape[0] : count;
    Values values(count);
    for (int64_t i = 0; i < count; ++i) values[i] = i < period ? draw_value(arg, own, i, random) : values[i - period];
    tensors.push_back(to_tensor({arg.shape, values}).to(own));
  }
  return tensors;
}

Tensors arrange(In tensors, Layout layout, Device device) {
  Tensors copies;
  for (const Tensor& tensor : tensors) {
    if (layout == Layout::kBroadcast && can_broadcast(tensor.sizes())) {
      copies.push_back(tensor.narrow(0, 0, 1).clone().to(device).expand(tensor.sizes()));
    } else {
      copies.push_back(room_for(tensor, layout, device).copy_(tensor));
    }
  }
  return copies;
}

Tensors converted(In tensors, DType dtype) {
  Tensors results;
  for (const Tensor& tensor : tensors) results.push_back(tensor.is_floating_point() ? tensor.to(dtype) : tensor);
  return results;
}

Tensor run(const Call& call, In inputs) {
  manual_seed(kSeed);
  return call(inputs);
}

Tensors leaves(In tensors) {
  Tensors results;
  for (const Tensor& tensor : tensors) results.push_back(tensor.detach().requires_grad_(tensor.is_floating_point()));
  return results;
}

Tensors gradients(const Tensor& output, const Tensor& upstream, In leaves, bool create_graph) {
  if (output.requires_grad()) output.backward(upstream, {}, create_graph);
  Tensors results;
  for (const Tensor& leaf : leaves) {
    if (!leaf.is_floating_point()) continue;
    results.push_back(leaf.grad().defined() ? leaf.grad() : zeros_like(leaf));
    leaf.mutable_grad() = {};
  }
  return results;
}

Array to_array(const Tensor& tensor) { return {tensor.sizes(), tensor.to_vector<double>()}; }

Tensor to_tensor(const Array& array) { return tensor(array.values).view(array.shape); }

}  // namespace wick::test
