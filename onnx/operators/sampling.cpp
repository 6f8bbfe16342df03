// Operators that read an image at positions which are themselves inputs.
#include <algorithm>
#include <cmath>

#include "onnx/operators/convolution.h"
#include "onnx/operators/layer.h"
#include "onnx/operators/row.h"
#include "onnx/operators/taps.h"

namespace wick::onnx {
namespace {

// Samples [N, C, ...] with the taps [N, points, taps] of each spatial dimension, and gives [N, C, points]. Outside the
// image lie zeros, or else its edges go on.
Tensor sample(const Tensor& x, const std::vector<Taps>& axes, bool zeros_outside) {
  const int64_t margin = zeros_outside ? 1 : 0;
  const Tensor image = zeros_outside ? pad(x, std::vector<int64_t>(2 * axes.size(), 1)) : x;
  Tensor pixels = arange(x.size(0), x.device()).view({x.size(0), 1, 1});
  Tensor weights = ones({1, 1, 1}, x.options());
  for (int64_t d = 0; d < std::ssize(axes); ++d) {
    const int64_t size = image.size(d + 2);
    pixels = add(clamped_indices(axes[d].places + margin, size).unsqueeze(2), pixels.unsqueeze(3), size).flatten(2);
    weights = (weights.unsqueeze(3) * axes[d].weights.unsqueeze(2)).flatten(2);
  }
  const Tensor rows = image.flatten(2).transpose(1, 2).flatten(0, 1);
  return sum(embedding(rows, pixels) * weights.unsqueeze(3), 2).transpose(1, 2);
}

// Folds places back into the image, with mirrors on the corner pixels' centres or on their outer edges.
Tensor reflected(const Tensor& places, int64_t size, bool align_corners) {
  const int64_t period = std::max<int64_t>(align_corners ? 2 * size - 2 : 2 * size, 1);
  const Tensor phase = places - floor(places / period) * period;
  return minimum(phase, (align_corners ? period : period - 1) - phase);
}

Run prepare_grid_sample(Setup& node) {
  enum Mode : uint8_t { kLinear, kNearest, kCubic };
  enum Padding : uint8_t { kZeros, kBorder, kReflection };
  // Opset 20 dropped the "bi" from the names.
  const int mode = node.choice("mode", {"linear", "nearest", "cubic", "bilinear", "nearest", "bicubic"}) % 3;
  return [mode, padding = node.choice("padding_mode", {"zeros", "border", "reflection"}),
          align_corners = node.flag("align_corners")](Call& c) {
    const Tensor grid = at_least_float32(c[1]);
    const Tensor x = c[0].is_floating_point() ? at_least_float32(c[0]) : c[0].to(kFloat64);
    const int64_t dims = x.dim() - 2;
    if (dims < 1 || grid.dim() != x.dim() || grid.size(0) != x.size(0) || grid.size(-1) != dims ||
        x.sizes().slice(2).numel() == 0) {
      stop("the grid ", grid.sizes(), " does not fit the input ", x.sizes());
    }
    std::vector<Taps> axes;
    for (int64_t d = 0; d < dims; ++d) {
      const int64_t size = x.size(d + 2);
      const Tensor share = (grid.select(-1, dims - 1 - d).flatten(1) + 1) / 2;  // the grid lists x first
      Tensor at = align_corners ? share * (size - 1) : share * size - 0.5;
      if (padding != kReflection) at = clamp(at, -3, size + 2);  // nothing changes further out, even at infinity
      Taps taps = mode == kLinear  ? linear_taps(at)
                  : mode == kCubic ? cubic_taps(at, -0.75)
                                   : Taps{round(at.detach()).unsqueeze(2), ones_like(at).unsqueeze(2)};
      if (padding == kReflection) taps.places = reflected(taps.places, size, align_corners);
      axes.push_back(std::move(taps));
    }
    c.set(sample(x, axes, padding == kZeros).unflatten(2, grid.sizes().slice(1, dims)).to(c[0].dtype()));
  };
}

Run prepare_affine_grid(Setup& node) {
  return [align_corners = node.flag("align_corners")](Call& c) {
    const Tensor theta = at_least_float32(c[0]);
    const Shape size = c.integers(1);
    const int64_t dims = std::ssize(size) - 2;
    if (dims < 2 || dims > 3 || theta.sizes() != Shape{size[0], dims, dims + 1} || std::ranges::min(size) < 0) {
      stop("theta ", theta.sizes(), " does not fit the size ", size);
    }
    Shape spread = {size[0], dims};  // a column of theta, as [N, 1, ..., dims]
    for (int64_t d = 0; d < dims; ++d) spread.insert(1, 1);
    Tensor grid = theta.select(2, dims).reshape(spread);
    for (int64_t column = 0; column < dims; ++column) {
      const int64_t count = size[dims + 1 - column];
      const Tensor i = arange(count, theta.options());
      Tensor line = align_corners ? i * 2 / std::max<int64_t>(count - 1, 1) - 1 : (i * 2 + 1) / count - 1;
      for (int64_t d = 0; d <= column; ++d) line = line.unsqueeze(-1);
      grid = grid + theta.select(2, column).reshape(spread) * line;
    }
    c.set(grid.to(c[0].dtype()));
  };
}

// Each tap of each window is sampled at its own offset, which leaves a matrix product.
Run prepare_deform_conv(Setup& node) {
  const int64_t offset_groups = node.integer("offset_group", 1);
  if (offset_groups < 1) node.refuse("with offset_group = ", offset_groups);
  return [windows = Windows(node), groups = read_groups(node), offset_groups](Call& c) {
    const Tensor x = at_least_float32(c[0]);
    const Tensor weight = c[1];
    const WindowAxes axes = windows.over(x.sizes(), weight.sizes());
    if (x.size(1) != Shape{groups, weight.size(1)}.numel() || weight.size(0) % groups != 0 ||
        x.size(1) % offset_groups != 0) {
      stop("the weight ", weight.sizes(), " and the groups do not fit the input ", x.sizes());
    }
    const auto dims = std::ssize(axes);
    const Shape result = each(axes, &WindowAxis::windows);
    const int64_t taps = weight.sizes().slice(2).numel();
    const int64_t images = Shape{x.size(0), offset_groups}.numel();
    const auto for_each_tap = [&](const char* name, const Tensor& given, int64_t count) {
      Shape shape = result;
      shape.insert(0, Shape{offset_groups, taps, count}.numel());
      shape.insert(0, x.size(0));
      expect_shape(name, given, shape);
      return at_least_float32(given).reshape({images, taps, count, result.numel()});
    };
    const Tensor offsets = for_each_tap("offset", c[2], dims);

    std::vector<Taps> filters;
    const Shape kernel = each(axes, &WindowAxis::kernel);
    for (int64_t d = 0; d < dims; ++d) {
      const auto split = [d](const Shape& s) { return Shape{s.slice(0, d).numel(), s[d], s.slice(d + 1).numel()}; };
      const Tensor moved = offsets.select(2, d).unflatten(2, split(result)).unflatten(1, split(kernel));
      const Tensor places = axes[d].places(x.device()).t().reshape({kernel[d], 1, 1, result[d], 1});
      filters.push_back(linear_taps((moved + places).flatten(1)));
    }
    Tensor columns = sample(x.unflatten(1, {offset_groups, x.size(1) / offset_groups}).flatten(0, 1), filters, true);
    if (c.has(4)) columns = columns * for_each_tap("mask", c[4], 1).flatten(1).unsqueeze(1);
    const Tensor patches = columns.reshape({x.size(0), groups, weight.size(1) * taps, result.numel()});
    const Tensor matrices = at_least_float32(weight).flatten(1).unflatten(0, {groups, weight.size(0) / groups});
    const Tensor y = matmul(matrices, patches).flatten(1, 2).unflatten(2, result);
    c.set(plus_bias(y, c[3]).to(c[0].dtype()));
  };
}

struct RegionPooler {
  bool takes_largest;
  bool half_pixel;
  int64_t bins[2];
  int64_t sampling_ratio;
  float scale;

  // [C, H, W] as [C, bins, bins], for the box (x1, y1, x2, y2).
  Tensor pool(Tensor x, const double* box) const {
    for (const int64_t d : {0, 1}) {
      const float start = static_cast<float>(box[1 - d]) * scale - (half_pixel ? 0.5F : 0);
      const float length = static_cast<float>(box[3 - d]) * scale - (half_pixel ? 0.5F : 0) - start;
      const float bin = (half_pixel ? length : std::max(length, 1.0F)) / static_cast<float>(bins[d]);
      if (!(std::abs(bin) < 0x1p30F)) stop("a region cannot be ", length, " pixels long");
      const int64_t samples = sampling_ratio > 0 ? sampling_ratio : static_cast<int64_t>(std::ceil(bin));
      if (samples < 1) return zeros({x.size(0), bins[0], bins[1]}, x.options());

      const int64_t dim = 1 + 2 * d;
      const Tensor within = (arange(samples, x.options()) + 0.5) * bin / samples;
      const Tensor at = start + arange(bins[d], x.options()).unsqueeze(1) * bin + within;
      const auto [places, weights] = linear_taps(clamp(at, 0, x.size(dim) - 1));
      const Tensor inside = logical_and(at >= -1, at <= x.size(dim)).unsqueeze(2);
      const Tensor kept = where(inside, takes_largest ? weights : weights / samples, 0);
      x = weighted_samples(x, dim, {places.flatten(1), kept.flatten(1)});
    }
    // In ONNX, the largest is taken of the four weighted corners, not of their sum.
    return takes_largest ? amax(x, {2, 4}) : sum(x, {2, 4});
  }
};

Run prepare_roi_align(Setup& node) {
  const char* transform = "coordinate_transformation_mode";
  const RegionPooler pooler = {.takes_largest = node.choice("mode", {"avg", "max"}) == 1,
                               .half_pixel = node.has(transform)
                                                 ? node.choice(transform, {"half_pixel", "output_half_pixel"}) == 0
                                                 : node.opset() >= 16,
                               .bins = {node.integer("output_height", 1), node.integer("output_width", 1)},
                               .sampling_ratio = node.integer("sampling_ratio", 0),
                               .scale = node.real("spatial_scale", 1)};
  if (std::ranges::min(pooler.bins) < 1 || pooler.sampling_ratio < 0) node.refuse("with no bins or samples");
  return [pooler](Call& c) {
    const Tensor x = at_least_float32(c[0]);
    const std::vector<int64_t> images = c.integers(2);
    if (x.dim() != 4 || x.size(2) == 0 || x.size(3) == 0 || c[1].sizes() != Shape{images.size(), 4}) {
      stop("expected [N, C, H, W] and a box for each of ", images.size(), " indices, got ", x.sizes(), " and ",
           c[1].sizes());
    }
    const std::vector<double> boxes = c.reals(1);
    std::vector<Tensor> regions = {zeros({0, x.size(1), pooler.bins[0], pooler.bins[1]}, x.options())};
    for (size_t i = 0; i < images.size(); ++i) {
      if (images[i] < 0 || images[i] >= x.size(0)) stop("the batch index ", images[i], " is out of range");
      regions.push_back(pooler.pool(x[images[i]], &boxes[4 * i]).unsqueeze(0));
    }
    c.set(cat(regions).to(c[0].dtype()));
  };
}

}  // namespace

WICK_ONNX_OPERATOR(AffineGrid, 20, {2}, prepare_affine_grid);
WICK_ONNX_OPERATOR(DeformConv, 19, {3, 5}, prepare_deform_conv);
WICK_ONNX_OPERATOR(GridSample, 16, {2}, prepare_grid_sample);
WICK_ONNX_OPERATOR(RoiAlign, 10, {3}, prepare_roi_align);

}  // namespace wick::onnx
