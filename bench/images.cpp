// Batch norm and pooling, at sizes from ResNet-18 and from a small CNN, and with awkward numbers of channels.
#include <cmath>

#include "bench/case.h"
#include "kernels/norm/batch_norm.h"
#include "kernels/pool/pool.h"

namespace wick::bench {
namespace {

struct Images {
  int64_t batch;
  int64_t channels;
  int64_t height;
  int64_t width;
  DType dtype;

  int64_t size() const { return batch * channels * height * width; }
  double bytes() const { return static_cast<double>(size() * element_size(dtype)); }
};

Images images_of(const Problem& problem) {
  return {problem.sizes[0], problem.sizes[1], problem.sizes[2], problem.sizes[3], problem.dtype};
}

// `contiguous` is training on images that are not channels-last.
void add_batch_norm(Problem& problem) {
  const Images images = images_of(problem);
  const int64_t channels = images.channels;
  const int64_t inner = problem.form == "contiguous" ? images.height * images.width : 1;
  const bool training = problem.form != "evaluation";
  problem.require(!training || images.size() > channels, "training needs more than one value for each channel");
  const auto forward = [=](Arrays& arrays) {
    // A variance from the mean of squares loses the digits of a channel far from zero.
    const auto far = [](int64_t /*i*/, double value) { return value + 16; };
    const kernels::Input x = arrays.random(images.size(), images.dtype, -1, 1, far);
    return kernels::BatchNormArgs{.problem = {images.size() / channels / inner, channels, inner, x, training, true},
                                  .weight = arrays.random(channels, kFloat32),
                                  .bias = arrays.random(channels, kFloat32),
                                  .running_mean = arrays.updated(channels, kFloat32),
                                  .running_variance = arrays.updated(channels, kFloat32),
                                  .y = arrays.result(images.size(), images.dtype),
                                  .statistics = arrays.result(kernels::kBatchNormRows * channels, kFloat32)};
  };
  problem.add(kernels::batch_norm, {}, forward);
  if (!training) return;
  problem.add(kernels::batch_norm_backward, {.bytes = 3 * images.bytes()}, [=](Arrays& arrays) {
    const kernels::BatchNormArgs saved = forward(arrays);
    arrays.run(kernels::batch_norm, saved);
    return kernels::BatchNormBackwardArgs{saved.problem, saved.statistics, arrays.random(images.size(), images.dtype),
                                          arrays.result(images.size(), images.dtype),
                                          arrays.result(2 * channels, kFloat32)};
  });
}

// By default 2x2 windows that halve each side. _k0 is one window over everything.
struct Pooling {
  explicit Pooling(const Problem& chosen) : x(images_of(chosen)), y(x) {
    const int64_t kernel = chosen.option("k", 2, 0);
    const int64_t stride = chosen.option("s", 2);
    const int64_t padding = chosen.option("p", (kernel - 1) / 2, 0);
    chosen.require(2 * padding <= kernel, "the padding must be at most half of the window");
    const auto axis = [&](int64_t size) {
      chosen.require(kernel <= size + 2 * padding, "the window is larger than the padded image");
      return kernels::PoolAxis{size, kernel == 0 ? 1 : (size + 2 * padding - kernel) / stride + 1, kernel, stride,
                               padding};
    };
    problem = {x.batch, x.channels, axis(x.height), axis(x.width)};
    y.height = problem.rows.windows;
    y.width = problem.columns.windows;
  }

  Images x;
  Images y;
  kernels::PoolProblem problem;
};

void add_max_pool(Problem& chosen) {
  const Pooling p(chosen);
  const DType winners = p.problem.rows.longest() * p.problem.columns.longest() <= 256 ? kUInt8 : kInt32;
  // Padding must lose against negative values, the first of equal values must win, and NaN must come through.
  const auto negative = [](int64_t i, double value) { return i % 101 == 100 ? NAN : std::floor(2 * value) - 9; };
  const auto forward = [=](Arrays& arrays) {
    return kernels::MaxPoolArgs{p.problem, arrays.random(p.x.size(), p.x.dtype, -1, 1, negative),
                                arrays.result(p.y.size(), p.y.dtype), arrays.result(p.y.size(), winners)};
  };
  chosen.add(kernels::max_pool, {}, forward);
  const Work work = {.bytes = p.x.bytes() + p.y.bytes() + static_cast<double>(p.y.size() * element_size(winners))};
  chosen.add(kernels::max_pool_backward, work, [=](Arrays& arrays) {
    const kernels::MaxPoolArgs saved = forward(arrays);
    arrays.run(kernels::max_pool, saved);
    return kernels::MaxPoolBackwardArgs{p.problem, saved.winners, arrays.random(p.y.size(), p.y.dtype),
                                        arrays.result(p.x.size(), p.x.dtype)};
  });
}

void add_average_pool(Problem& chosen) {
  const Pooling p(chosen);
  const auto recipe = [problem = p.problem](Images in, Images out) {
    return [=](Arrays& arrays) {
      return kernels::AveragePoolArgs{
          problem, {}, arrays.random(in.size(), in.dtype), arrays.result(out.size(), out.dtype)};
    };
  };
  chosen.add(kernels::average_pool, {}, recipe(p.x, p.y));
  chosen.add(kernels::average_pool_backward, {}, recipe(p.y, p.x));
}

}  // namespace

std::vector<Family> image_families() {
  constexpr const char* kPooling = "NxCxHxW_kWINDOW_sSTRIDE_pPADDING";
  Family norm = {"NxCxHxW", {"training", "evaluation", "contiguous"}, add_batch_norm};
  for (const char* form : {"training", "evaluation"}) {
    for (const char* shape : {"8x64x56x56", "16x512x7x7", "64x8x28x28", "32x20x28x28"})
      norm.choices.push_back({form, shape});
    norm.choices.push_back({form, "8x64x56x56", "float16"});
  }
  norm.choices.push_back({"contiguous", "16x128x14x14"});
  Family max = {kPooling, {""}, add_max_pool, {{"", "2x64x112x112_k3"}, {"", "2x64x112x112_k3", "float16"}}};
  for (const char* shape : {"32x8x28x28", "32x20x28x28", "32x32x28x28"}) max.choices.push_back({"", shape});
  return {norm, max, {kPooling, {""}, add_average_pool, {{"", "32x32x28x28"}, {"", "16x512x7x7_k0"}}}};
}

}  // namespace wick::bench
