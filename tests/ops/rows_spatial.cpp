// The rows of pooling, unfold, fold and interpolate.
#include <algorithm>
#include <cmath>

#include "tests/ops/table.h"

namespace wick::test {
namespace {

using Places = std::vector<int64_t>;
// The places, padding included, that each window covers along an axis of some size.
using Cover = std::function<std::vector<Places>(int64_t size)>;

Cover sliding(int64_t kernel, int64_t stride, int64_t padding = 0, int64_t dilation = 1, bool ceil_mode = false) {
  return [=](int64_t size) {
    std::vector<Places> windows;
    for (int64_t start = -padding;; start += stride) {
      const int64_t excess = start + (kernel - 1) * dilation + 1 - (size + padding);
      if (ceil_mode ? excess >= stride || start >= size : excess > 0) return windows;
      Places& places = windows.emplace_back();
      for (int64_t k = 0; k < kernel && start + k * dilation < size + padding; ++k) {
        places.push_back(start + k * dilation);
      }
    }
  };
}

// A window has each place that overlaps its share of the axis.
Cover adaptive(int64_t count) {
  return [=](int64_t size) {
    std::vector<Places> windows(count);
    for (int64_t w = 0; w < count; ++w) {
      for (int64_t i = 0; i < size; ++i) {
        if ((i + 1) * count > w * size && i * count < (w + 1) * size) windows[w].push_back(i);
      }
    }
    return windows;
  };
}

// Takes the values of a window that are inside the image, and the window's size with its padding.
using Combine = std::function<double(const Values& values, double padded)>;

double maximum(const Values& values, double /*padded*/) { return largest(values); }
double padded_mean(const Values& values, double padded) { return total(values) / padded; }
double inner_mean(const Values& values, double /*padded*/) {
  return total(values) / static_cast<double>(values.size());
}

Array pooled(const Array& x, const Cover& down, const Cover& across, const Combine& combine) {
  const size_t h = x.shape.size() - 2;
  const std::vector<Places> rows = down(x.shape[h]);
  const std::vector<Places> columns = across(x.shape[h + 1]);
  return generate(with(with(x.shape, -2, std::ssize(rows)), -1, std::ssize(columns)), [&](const Shape& index) {
    Values values;
    for (const int64_t r : rows[index[h]]) {
      for (const int64_t c : columns[index[h + 1]]) {
        if (r >= 0 && r < x.shape[h] && c >= 0 && c < x.shape[h + 1])
          values.push_back(x[with(with(index, -2, r), -1, c)]);
      }
    }
    return combine(values, static_cast<double>(rows[index[h]].size() * columns[index[h + 1]].size()));
  });
}

Row pool_row(const std::string& name, const Call& call, const Cover& down, const Cover& across, const Combine& combine,
             const std::vector<Sample>& samples) {
  return {.name = name,
          .call = call,
          .reference = [=](Ref x) { return pooled(x[0], down, across, combine); },
          .samples = samples,
          .derivatives = name.find("max") != std::string::npos ? Derivatives::kFirst : Derivatives::kAll};
}

Tensor channels_last(const Tensor& x) { return x.contiguous(MemoryFormat::ChannelsLast); }

Rows pool_rows() {
  const Cover each = sliding(1, 1);
  const std::vector<Sample> lines = {{any({2, 9, 7})}, {any({3, 8})}};
  const std::vector<Sample> image = {{any({1, 9, 5, 6})}};
  const std::vector<Sample> images = {
      {any({2, 8, 4, 5})}, {any({3, 5, 4})}, {any({0, 3, 4, 4})}, {any({3, 19, 23, 25})}};
  const auto by_seven = [](const Values& values, double /*padded*/) { return total(values) / 7; };
  return {
      pool_row("max_pool1d", CALL(max_pool1d(x[0], 3, 2, 1, 2, true)), each, sliding(3, 2, 1, 2, true), maximum, lines),
      pool_row("max_pool2d", CALL(max_pool2d(x[0], 2)), sliding(2, 2), sliding(2, 2), maximum,
               {{any({1, 11, 5, 4})}, {extreme({9, 4, 7})}}),
      pool_row("max_pool2d overlapping", CALL(max_pool2d(x[0], 3, 2, 1)), sliding(3, 2, 1), sliding(3, 2, 1), maximum,
               images),
      pool_row("max_pool2d dilated, channels last",
               CALL(max_pool2d(channels_last(x[0]), {2, 3}, {1, 2}, {0, 1}, {3, 1}, true)), sliding(2, 1, 0, 3, true),
               sliding(3, 2, 1, 1, true), maximum, image),
      pool_row("avg_pool1d", CALL(avg_pool1d(x[0], 3, 2, 1, true, false)), each, sliding(3, 2, 1, 1, true), inner_mean,
               lines),
      pool_row("avg_pool2d", CALL(avg_pool2d(x[0], 3, 2, 1, true)), sliding(3, 2, 1, 1, true),
               sliding(3, 2, 1, 1, true), padded_mean, images),
      pool_row("avg_pool2d without its padding, channels last",
               CALL(avg_pool2d(channels_last(x[0]), {2, 3}, {}, 1, false, false)), sliding(2, 2, 1), sliding(3, 3, 1),
               inner_mean, image),
      pool_row("avg_pool2d with a divisor", CALL(avg_pool2d(x[0], 2, 3, 0, false, true, 7)), sliding(2, 3),
               sliding(2, 3), by_seven, image),
      pool_row("adaptive_avg_pool1d", CALL(adaptive_avg_pool1d(x[0], 3)), each, adaptive(3), inner_mean, lines),
      pool_row("adaptive_avg_pool2d", CALL(adaptive_avg_pool2d(x[0], {3, 8})), adaptive(3), adaptive(8), inner_mean,
               image),
      pool_row("adaptive_avg_pool2d to one pixel", CALL(adaptive_avg_pool2d(x[0], 1)), adaptive(1), adaptive(1),
               inner_mean, images),
      pool_row("adaptive_max_pool1d", CALL(adaptive_max_pool1d(x[0], 3)), each, adaptive(3), maximum, lines),
      pool_row("adaptive_max_pool2d", CALL(adaptive_max_pool2d(x[0], {7, 4})), adaptive(7), adaptive(4), maximum,
               image),
  };
}

// Calls body(index in the columns, index in the images) for each entry that is not padding, and gives the columns'
// shape.
Shape for_each_entry(const Shape& images, const std::function<void(int64_t, int64_t)>& body) {
  const auto [height, width] = std::pair(images[images.size() - 2], images.back());
  const std::vector<Places> rows = sliding(2, 1, 0, 2)(height);
  const std::vector<Places> columns = sliding(3, 2, 1)(width);
  int64_t entry = 0;
  for (int64_t i = 0; i < images.numel() / height / width * 6; ++i) {
    for (const Places& row : rows) {
      for (const Places& column : columns) {
        const int64_t c = column[i % 3];
        if (c >= 0 && c < width) body(entry, (i / 6 * height + row[i / 3 % 2]) * width + c);
        ++entry;
      }
    }
  }
  Shape shape = images.slice(0, images.size() - 1);
  shape[shape.size() - 2] *= 6;
  return with(shape, -1, std::ssize(rows) * std::ssize(columns));
}

Rows window_rows() {
  const WindowOptions options = {.dilation = {2, 1}, .padding = {0, 1}, .stride = {1, 2}};
  const auto unfolded = [](Ref x) {
    Array y = generate(for_each_entry(x[0].shape, [](int64_t, int64_t) {}), [](const Shape&) { return 0.0; });
    for_each_entry(x[0].shape, [&](int64_t entry, int64_t pixel) { y.values[entry] = x[0].values[pixel]; });
    return y;
  };
  const auto folded = [](Ref x) {
    Shape shape = with(with(x[0].shape, -2, x[0].shape[x[0].shape.size() - 2] / 6), -1, 5);
    shape.push_back(4);
    Array y = {shape, Values(shape.numel())};
    for_each_entry(shape, [&](int64_t entry, int64_t pixel) { y.values[pixel] += x[0].values[entry]; });
    return y;
  };
  return {{.name = "unfold",
           .call = CALL(unfold(x[0], {2, 3}, options)),
           .reference = unfolded,
           .samples = {{any({2, 2, 5, 4})}, {any({2, 3, 3})}, {any({0, 2, 3, 3})}}},
          {.name = "fold",
           .call = CALL(fold(x[0], {5, 4}, {2, 3}, options)),
           .reference = folded,
           .samples = {{any({2, 12, 6})}, {any({6, 6})}, {any({0, 6, 6})}}}};
}

// Output i of a line of values that is resized to `size`.
using Resample = std::function<double(const Values& line, double i, double size)>;

double at(const Values& line, double i) {
  return line[static_cast<size_t>(std::clamp(i, 0.0, static_cast<double>(line.size() - 1)))];
}

double centre(const Values& line, double i, double size) { return (i + 0.5) * static_cast<double>(line.size()) / size; }

double tent(double d) { return std::max(0.0, 1 - d); }

double keys(double d, double a) {
  if (d <= 1) return (a + 2) * d * d * d - (a + 3) * d * d + 1;
  return d < 2 ? a * d * d * d - 5 * a * d * d + 8 * a * d - 4 * a : 0;
}

Resample convolved(const std::function<double(double)>& filter, bool align_corners) {
  return [=](const Values& line, double i, double size) {
    const double place =
        align_corners ? i * static_cast<double>(line.size() - 1) / (size - 1) : centre(line, i, size) - 0.5;
    double sum = 0;
    for (int j = -2; j < std::ssize(line) + 2; ++j) sum += at(line, j) * filter(std::abs(j - place));
    return sum;
  };
}

// The mean of the line under weight(distance from the output's centre, in inputs; inputs for each output).
Resample weighted(const std::function<double(double, double)>& weight) {
  return [=](const Values& line, double i, double size) {
    double sum = 0;
    double weights = 0;
    for (int j = 0; j < std::ssize(line); ++j) {
      const double w = weight(std::abs(j + 0.5 - centre(line, i, size)), static_cast<double>(line.size()) / size);
      sum += w * line[j];
      weights += w;
    }
    return sum / weights;
  };
}

Row interpolate_row(const std::string& name, const InterpolateOptions& options, const Shape& input, const Shape& output,
                    const Resample& resample) {
  const auto reference = [=](Ref x) {
    Array y = x[0];
    for (int64_t d = 2; d < std::ssize(y.shape); ++d) {
      y = generate(with(y.shape, d, output[d - 2]), [&](const Shape& index) {
        Values line;
        for (int64_t j = 0; j < y.shape[d]; ++j) line.push_back(y[with(index, d, j)]);
        return resample(line, static_cast<double>(index[d]), static_cast<double>(output[d - 2]));
      });
    }
    return y;
  };
  return {.name = "interpolate " + options.mode + name,
          .call = CALL(interpolate(x[0], options)),
          .reference = reference,
          .samples = {{any(input)}, {any(with(input, 0, 0))}},
          .takes = options.mode.starts_with("nearest") ? Takes::kAll : Takes::kFloats,
          .autocast = options.mode == "area" ? Autocast::kUnchanged : Autocast::kRaised};
}

Rows interpolate_rows() {
  const Shape image = {2, 1, 7, 3};
  const Shape size = {3, 5};
  const auto by_floor = [](const Values& line, double i, double n) { return at(line, centre(line, i - 0.5, n)); };
  const auto by_centre = [](const Values& line, double i, double n) { return at(line, centre(line, i, n)); };
  const auto sharp = [](double d) { return keys(d, -0.75); };
  return {
      interpolate_row("", {.scale_factor = {2}}, {1, 2, 3, 2}, {6, 4}, by_floor),
      interpolate_row("", {.size = size, .mode = "nearest-exact"}, image, size, by_centre),
      interpolate_row("", {.size = 7, .mode = "linear", .align_corners = true}, {2, 2, 4}, 7, convolved(tent, true)),
      interpolate_row("", {.size = size, .mode = "bilinear"}, image, size, convolved(tent, false)),
      interpolate_row("", {.scale_factor = {1.5, 1, 0.5}, .mode = "trilinear"}, {1, 2, 2, 3, 4}, {3, 3, 2},
                      convolved(tent, false)),
      interpolate_row("", {.size = size, .mode = "bicubic"}, image, size, convolved(sharp, false)),
      interpolate_row(" antialiased", {.size = size, .mode = "bilinear", .antialias = true}, image, size,
                      weighted([](double d, double step) { return tent(d / std::max(step, 1.0)); })),
      interpolate_row(" antialiased", {.size = size, .mode = "bicubic", .antialias = true}, image, size,
                      weighted([](double d, double step) { return keys(d / std::max(step, 1.0), -0.5); })),
      interpolate_row("", {.size = size, .mode = "area"}, image, size,
                      weighted([](double d, double step) { return d < (step + 1) / 2 - 1e-9 ? 1 : 0; })),
  };
}

}  // namespace

Rows spatial_rows() {
  const auto shuffled = [](Ref x) {
    const Shape& from = x[0].shape;
    return generate({from[0], from[1] / 4, from[2] * 2, from[3] * 2}, [&](const Shape& i) {
      return x[0][{i[0], i[1] * 4 + i[2] % 2 * 2 + i[3] % 2, i[2] / 2, i[3] / 2}];
    });
  };
  Rows rows = {{"pixel_shuffle",
                CALL(pixel_shuffle(x[0], 2)),
                shuffled,
                {{any({2, 8, 3, 5})}, {any({0, 4, 1, 2})}},
                Takes::kAll}};
  for (const Rows& group : {pool_rows(), window_rows(), interpolate_rows()}) {
    rows.insert(rows.end(), group.begin(), group.end());
  }
  return rows;
}

}  // namespace wick::test
