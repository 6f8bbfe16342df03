// Batch norm and pooling, at sizes from ResNet-18 and from a small CNN, and with awkward numbers of channels.
#include "bench/harness.h"
#include "kernels/norm/batch_norm.h"
#include "kernels/pool/pool.h"

namespace wick::bench {
namespace {

// Square images.
struct Images {
  int64_t batch;
  int64_t channels;
  int64_t side;
  DType dtype = kFloat32;

  int64_t size() const { return batch * channels * side * side; }
  double bytes() const { return static_cast<double>(size() * element_size(dtype)); }
  std::string label() const { return concat(batch, "x", channels, "x", side, "x", side, "/", dtype); }
};

void add_batch_norm(Images images, bool channels_last = true) {
  const int64_t channels = images.channels;
  const int64_t inner = channels_last ? 1 : images.side * images.side;
  const std::string label = concat(channels_last ? "" : "contiguous/", images.label());
  const auto forward = [=](Arrays& arrays, bool training) {
    const kernels::Input x = arrays.random(images.size(), images.dtype);
    return kernels::BatchNormArgs{.problem = {images.size() / channels / inner, channels, inner, x, training, true},
                                  .weight = arrays.random(channels, kFloat32),
                                  .bias = arrays.random(channels, kFloat32),
                                  .running_mean = arrays.result(channels, kFloat32),
                                  .running_variance = arrays.result(channels, kFloat32),
                                  .y = arrays.result(images.size(), images.dtype),
                                  .statistics = arrays.result(kernels::kBatchNormRows * channels, kFloat32)};
  };
  add(kernels::batch_norm, "training/" + label, {}, [=](Arrays& arrays) { return forward(arrays, true); });
  add(kernels::batch_norm, "evaluation/" + label, {}, [=](Arrays& arrays) { return forward(arrays, false); });
  add(kernels::batch_norm_backward, label, {.bytes = 3 * images.bytes()}, [=](Arrays& arrays) {
    const kernels::BatchNormArgs saved = forward(arrays, true);
    arrays.run(kernels::batch_norm, saved);
    return kernels::BatchNormBackwardArgs{saved.problem, saved.statistics, arrays.random(images.size(), images.dtype),
                                          arrays.result(images.size(), images.dtype),
                                          arrays.result(2 * channels, kFloat32)};
  });
}

// Windows of size `kernel` that halve the side, or with a kernel of 0 one window over everything.
struct Pooling {
  Pooling(Images in, int64_t kernel)
      : x(in),
        y{in.batch, in.channels, kernel == 0 ? 1 : in.side / 2, in.dtype},
        label(concat(kernel == 0 ? "global" : concat(kernel, "x", kernel), "/", in.label())) {
    const kernels::PoolAxis axis = {x.side, y.side, kernel, 2, kernel % 2};
    problem = {x.batch, x.channels, axis, axis};
  }

  Images x;
  Images y;
  std::string label;
  kernels::PoolProblem problem;
};

void add_max_pool(const Pooling& p) {
  const auto forward = [=](Arrays& arrays) {
    return kernels::MaxPoolArgs{p.problem, arrays.random(p.x.size(), p.x.dtype), arrays.result(p.y.size(), p.y.dtype),
                                arrays.result(p.y.size(), kUInt8)};
  };
  add(kernels::max_pool, p.label, {}, forward);
  const Work work = {.bytes = p.x.bytes() + p.y.bytes() + static_cast<double>(p.y.size())};
  add(kernels::max_pool_backward, p.label, work, [=](Arrays& arrays) {
    const kernels::MaxPoolArgs saved = forward(arrays);
    arrays.run(kernels::max_pool, saved);
    return kernels::MaxPoolBackwardArgs{p.problem, saved.winners, arrays.random(p.y.size(), p.y.dtype),
                                        arrays.result(p.x.size(), p.x.dtype)};
  });
}

void add_average_pool(const Pooling& p) {
  const auto recipe = [problem = p.problem](Images in, Images out) {
    return [=](Arrays& arrays) {
      return kernels::AveragePoolArgs{
          problem, {}, arrays.random(in.size(), in.dtype), arrays.result(out.size(), out.dtype)};
    };
  };
  add(kernels::average_pool, p.label, {}, recipe(p.x, p.y));
  add(kernels::average_pool_backward, p.label, {}, recipe(p.y, p.x));
}

}  // namespace

void add_image_cases() {
  for (const DType dtype : {kFloat32, kFloat16}) {
    add_batch_norm({8, 64, 56, dtype});
    add_max_pool({{2, 64, 112, dtype}, 3});
  }
  add_batch_norm({16, 512, 7});
  add_batch_norm({64, 8, 28});
  add_batch_norm({32, 20, 28});
  add_batch_norm({16, 128, 14}, false);
  for (const int64_t channels : {8, 20, 32}) add_max_pool({{32, channels, 28}, 2});
  add_average_pool({{32, 32, 28}, 2});
  add_average_pool({{16, 512, 7}, 0});
}

}  // namespace wick::bench
