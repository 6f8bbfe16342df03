// Resizing, one dimension at a time. A mode is a list of taps: which input goes into which output, with what weight.
#include <algorithm>
#include <cmath>

#include "runtime/autograd/views.h"
#include "runtime/ops/pool_windows.h"
#include "runtime/quote.h"
#include "wick/ops.h"

namespace wick {
namespace {

struct Taps {
  std::vector<int64_t> outputs;
  std::vector<int64_t> inputs;
  std::vector<double> weights;
};

struct Axis {
  int64_t from;
  int64_t to;
  double step;  // the distance between two outputs, in inputs
  bool align_corners;

  // Where an output lies among the inputs.
  double position(int64_t output) const {
    const auto i = static_cast<double>(output);
    return align_corners ? i * step : (i + 0.5) * step - 0.5;
  }

  // Beyond its ends, the input repeats its first and last value. A weight of zero would only let a NaN in.
  void add(Taps& taps, int64_t output, int64_t input, double weight) const {
    if (weight == 0) return;
    taps.outputs.push_back(output);
    taps.inputs.push_back(std::clamp<int64_t>(input, 0, from - 1));
    taps.weights.push_back(weight);
  }
};

double triangle(double distance) { return std::max(1 - std::abs(distance), 0.0); }

// Keys' cubic, whose slope at a distance of 1 is `a`.
double cubic(double distance, double a) {
  const double x = std::abs(distance);
  return x < 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : x < 2 ? a * (x - 1) * (x - 2) * (x - 2) : 0;
}

// PyTorch rounds to float32 here, which decides the outputs that lie on the border of two inputs.
void add_nearest_to(double offset, const Axis& axis, int64_t i, Taps& taps) {
  const float position = static_cast<float>(static_cast<double>(i) + offset) * static_cast<float>(axis.step);
  axis.add(taps, i, static_cast<int64_t>(position), 1.0);
}

void add_nearest(const Axis& axis, int64_t i, Taps& taps) {
  axis.to == 2 * axis.from ? axis.add(taps, i, i / 2, 1) : add_nearest_to(0, axis, i, taps);
}

void add_nearest_exact(const Axis& axis, int64_t i, Taps& taps) { add_nearest_to(0.5, axis, i, taps); }

void add_linear(const Axis& axis, int64_t i, Taps& taps) {
  const double position = std::max(axis.position(i), 0.0);
  const auto left = static_cast<int64_t>(position);
  for (const int64_t j : {left, left + 1}) axis.add(taps, i, j, triangle(position - static_cast<double>(j)));
}

void add_cubic(const Axis& axis, int64_t i, Taps& taps) {
  const double position = axis.position(i);
  const auto left = static_cast<int64_t>(std::floor(position));
  for (int64_t j = left - 1; j <= left + 2; ++j) axis.add(taps, i, j, cubic(position - static_cast<double>(j), -0.75));
}

// As in Pillow, the filter widens with the step, and what is left of it inside the input is scaled to a sum of 1.
void add_filtered(double (*filter)(double), double radius, const Axis& axis, int64_t i, Taps& taps) {
  const double width = std::max(axis.step, 1.0);
  const double centre = (static_cast<double>(i) + 0.5) * axis.step;
  const int64_t first = std::max<int64_t>(std::llround(centre - radius * width), 0);
  const int64_t end = std::min<int64_t>(std::llround(centre + radius * width), axis.from);
  const auto weight = [&](int64_t j) { return filter((static_cast<double>(j) + 0.5 - centre) / width); };
  double total = 0;
  for (int64_t j = first; j < end; ++j) total += weight(j);
  for (int64_t j = first; j < end; ++j) axis.add(taps, i, j, weight(j) / total);
}

void add_smooth_linear(const Axis& axis, int64_t i, Taps& taps) { add_filtered(triangle, 1, axis, i, taps); }

void add_smooth_cubic(const Axis& axis, int64_t i, Taps& taps) {
  add_filtered([](double distance) { return cubic(distance, -0.5); }, 2, axis, i, taps);
}

using AddTaps = void (*)(const Axis& axis, int64_t output, Taps& taps);

struct Mode {
  std::string_view name;
  int64_t dims;      // the number of spatial dimensions, or 0 for any
  AddTaps add_taps;  // null for adaptive pooling
  AddTaps add_antialiased = nullptr;

  bool only_picks() const { return add_taps == add_nearest || add_taps == add_nearest_exact; }
};

constexpr Mode kModes[] = {{"nearest", 0, add_nearest},  {"nearest-exact", 0, add_nearest_exact},
                           {"linear", 1, add_linear},    {"bilinear", 2, add_linear, add_smooth_linear},
                           {"trilinear", 3, add_linear}, {"bicubic", 2, add_cubic, add_smooth_cubic},
                           {"area", 0, nullptr}};

const Mode& checked_mode(const Op& op, const Tensor& input, const InterpolateOptions& options) {
  const Mode* mode = std::ranges::find(kModes, options.mode, &Mode::name);
  if (mode == std::end(kModes)) {
    op.fail("expected the mode nearest, nearest-exact, linear, bilinear, trilinear, bicubic or area, got ",
            quote(options.mode));
  }
  if (input.dim() < 3 || input.sizes().slice(2).numel() == 0) {
    op.fail("expected an input [N, C, ...] with spatial dimensions that are not empty, got ", input.sizes());
  }
  if (mode->dims != 0 && input.dim() != mode->dims + 2) {
    op.fail("the mode ", mode->name, " needs an input of ", mode->dims + 2, " dimensions, got ", input.sizes());
  }
  if (options.align_corners && mode->dims == 0) op.fail("the mode ", mode->name, " does not take align_corners");
  if (options.antialias && mode->add_antialiased == nullptr)
    op.fail("the mode ", mode->name, " does not take antialias");
  if (!mode->only_picks()) op.check_floating(input);
  return *mode;
}

Axis checked_axis(const Op& op, const Shape& image, size_t d, const InterpolateOptions& options) {
  const std::vector<double>& factors = options.scale_factor;
  if (options.size.empty() == factors.empty()) op.fail("give either a size or a scale_factor");
  const auto from = static_cast<double>(image[d]);
  Axis axis = {.from = image[d], .align_corners = options.align_corners};
  if (factors.empty()) {
    axis.to = spatial_sizes(op, "size", options.size, image.size(), 1)[d];
    axis.step = from / static_cast<double>(axis.to);
  } else {
    if (factors.size() != 1 && factors.size() != image.size()) {
      op.fail("expected one scale_factor, or one for each dimension of ", image, ", got ", factors.size());
    }
    const double factor = factors[d % factors.size()];
    if (!(from * factor >= 1 && from * factor <= INT32_MAX)) op.fail("cannot scale ", image, " by ", factor);
    axis.to = static_cast<int64_t>(from * factor);
    axis.step = 1 / factor;
  }
  if (axis.align_corners) axis.step = axis.to > 1 ? (from - 1) / static_cast<double>(axis.to - 1) : 0;
  return axis;
}

// The dimension goes first, so that each tap moves one long slice.
Tensor resize(const Tensor& x, int64_t dim, int64_t size, const Taps& taps, bool only_picks) {
  const Tensor picked = index_select(x.transpose(0, dim), 0, tensor(taps.inputs, x.device()));
  if (only_picks) return picked.transpose(0, dim);
  const Tensor terms = picked.flatten(1) * tensor(taps.weights, x.options()).unsqueeze(1);
  const Tensor sums = index_add(zeros({size, terms.size(1)}, x.options()), 0, tensor(taps.outputs, x.device()), terms);
  return sums.unflatten(1, picked.sizes().slice(1)).transpose(0, dim);
}

// Whether each input goes into the same number of consecutive outputs.
bool only_repeats(const Axis& axis, AddTaps add_taps) {
  if (axis.to % axis.from != 0) return false;
  Taps taps;
  for (int64_t i = 0; i < axis.to; ++i) {
    add_taps(axis, i, taps);
    if (taps.inputs.back() != i / (axis.to / axis.from)) return false;
  }
  return true;
}

// Such an enlargement of an image is one copy of a view, which has a dimension for the repeats along each axis.
Tensor repeat_pixels(const Tensor& x, int64_t rows, int64_t columns) {
  const bool is_last = x.suggest_memory_format() == MemoryFormat::ChannelsLast;
  const Tensor repeats = x.unsqueeze(3).unsqueeze(5).expand({-1, -1, -1, rows / x.size(2), -1, columns / x.size(3)});
  const Tensor copy = (is_last ? repeats.permute({0, 2, 3, 4, 5, 1}) : repeats).clone(MemoryFormat::Contiguous);
  const Tensor y = is_last ? copy.permute({0, 5, 1, 2, 3, 4}) : copy;
  return y.view({x.size(0), x.size(1), rows, columns});
}

Tensor pool_along(const Tensor& x, int64_t dim, int64_t size) {
  const Tensor lines = x.transpose(dim, -1);
  Shape shape = lines.sizes();
  shape.back() = size;
  return adaptive_avg_pool1d(lines.flatten(0, -2), size).view(shape).transpose(dim, -1);
}

}  // namespace

Tensor interpolate(const Tensor& input, const InterpolateOptions& options) {
  // In PyTorch the area mode is adaptive pooling, which autocast leaves alone.
  const Op op("interpolate", input, options.mode == "area" ? Precision::kUnchanged : Precision::kFull);
  const Mode& mode = checked_mode(op, input, options);
  const AddTaps add_taps = options.antialias ? mode.add_antialiased : mode.add_taps;
  Tensor x = input.is_floating_point() ? op.widen(input) : input;
  // The dimensions that shrink go first, so that nothing in between is larger than both the input and the result.
  std::vector<std::pair<int64_t, Axis>> axes;
  for (int64_t dim = 2; dim < input.dim(); ++dim) {
    const Axis axis = checked_axis(op, input.sizes().slice(2), dim - 2, options);
    axes.insert(axis.to < axis.from ? axes.begin() : axes.end(), {dim, axis});
  }
  if (input.dim() == 4 && input.numel() > 0 && mode.only_picks() && only_repeats(axes[0].second, add_taps) &&
      only_repeats(axes[1].second, add_taps)) {
    const Tensor y = repeat_pixels(x, axes[0].second.to, axes[1].second.to);
    return as_new_tensor(y.contiguous(input.suggest_memory_format())).to(op.dtype(input));
  }
  for (const auto& [dim, axis] : axes) {
    // A factor such as 1.1 may leave the size as it is. In PyTorch two modes then still move the values.
    const bool still_moves =
        axis.step > 0 && axis.step != 1 && (add_taps == add_cubic || add_taps == add_nearest_exact);
    if (axis.to == axis.from && !still_moves) continue;
    if (add_taps == nullptr) {
      x = pool_along(x, dim, axis.to);
      continue;
    }
    Taps taps;
    for (int64_t i = 0; i < axis.to; ++i) add_taps(axis, i, taps);
    x = resize(x, dim, axis.to, taps, mode.only_picks());
  }
  return x.clone(input.suggest_memory_format()).to(op.dtype(input));
}

}  // namespace wick
