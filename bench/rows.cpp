// The row-wise kernels to time: layer norm, softmax, cross entropy, sorting and rotary positions, on short rows and
// long ones.
#include "bench/harness.h"
#include "kernels/loss/cross_entropy.h"
#include "kernels/norm/layer_norm.h"
#include "kernels/rotary/rotary.h"
#include "kernels/softmax/softmax.h"
#include "kernels/sort/sort.h"

namespace wick::bench {
namespace {

void add_layer_norm(int64_t rows, int64_t size, DType y_dtype) {
  const std::string label = concat(rows, "x", size, "/", y_dtype);
  const auto forward = [=](Arrays& arrays) {
    return kernels::LayerNormArgs{.rows = rows,
                                  .size = size,
                                  .x = arrays.random(rows * size, kFloat32),
                                  .weight = arrays.random(size, kFloat32),
                                  .bias = arrays.random(size, kFloat32),
                                  .y = arrays.result(rows * size, y_dtype),
                                  .statistics = arrays.result(2 * rows, kFloat32)};
  };
  add(kernels::layer_norm, label, {}, forward);
  const Work work = {.bytes = static_cast<double>(rows * size * (8 + element_size(y_dtype)))};
  add(kernels::layer_norm_backward, label, work, [=](Arrays& arrays) {
    const kernels::LayerNormArgs saved = forward(arrays);
    arrays.run(kernels::layer_norm, saved);
    return kernels::LayerNormBackwardArgs{.rows = rows,
                                          .size = size,
                                          .x = saved.x,
                                          .weight = saved.weight,
                                          .statistics = saved.statistics,
                                          .dy = arrays.random(rows * size, y_dtype),
                                          .dx = arrays.result(rows * size, kFloat32),
                                          .d_parameters = arrays.result(2 * size, kFloat32)};
  });
}

void add_softmax(int64_t rows, int64_t size) {
  for (const bool log : {false, true}) {
    add(kernels::softmax, concat(log ? "log/" : "", rows, "x", size, "/float32"), {}, [=](Arrays& arrays) {
      return kernels::SoftmaxArgs{rows, size, arrays.random(rows * size, kFloat32, -5, 5),
                                  arrays.result(rows * size, kFloat32), log};
    });
  }
}

void add_cross_entropy(int64_t rows, int64_t classes) {
  const std::string label = concat(rows, "x", classes, "/float32");
  const auto forward = [=](Arrays& arrays) {
    const kernels::Input logits = arrays.random(rows * classes, kFloat32, -5, 5);
    const kernels::Input targets = arrays.random(rows, kInt64, 0, static_cast<double>(classes));
    return kernels::CrossEntropyArgs{{rows, classes, logits, static_cast<const int64_t*>(targets.data), -100, 0.1},
                                     arrays.result(rows, kFloat32),
                                     arrays.result(2 * rows, kFloat32)};
  };
  add(kernels::cross_entropy, label, {}, forward);
  add(kernels::cross_entropy_backward, label, {}, [=](Arrays& arrays) {
    const kernels::CrossEntropyArgs saved = forward(arrays);
    arrays.run(kernels::cross_entropy, saved);
    return kernels::CrossEntropyBackwardArgs{saved.problem, saved.statistics, arrays.random(rows, kFloat32),
                                             arrays.result(rows * classes, kFloat32)};
  });
}

void add_argsort(int64_t rows, int64_t size) {
  add(kernels::argsort, concat(rows, "x", size, "/float32"), {}, [=](Arrays& arrays) {
    return kernels::SortArgs{rows, size, arrays.random(rows * size, kFloat32),
                             static_cast<int64_t*>(arrays.result(rows * size, kInt64).data)};
  });
}

void add_rotary(int64_t tokens, int64_t heads, int64_t half) {
  add(kernels::rotary, concat(tokens, "x", heads, "x", 2 * half, "/float32"), {}, [=](Arrays& arrays) {
    const int64_t size = tokens * heads * 2 * half;
    return kernels::RotaryArgs{tokens,
                               heads,
                               half,
                               arrays.random(size, kFloat32),
                               arrays.random(tokens * half, kFloat32),
                               arrays.random(tokens * half, kFloat32),
                               arrays.result(size, kFloat32)};
  });
}

}  // namespace

void add_row_cases() {
  add_rotary(512, 9, 32);
  for (const int64_t size : {128, 256, 768}) add_layer_norm(2048, size, kFloat32);
  add_layer_norm(2048, 256, kFloat16);
  add_softmax(2048, 1024);
  add_argsort(2048, 10);
  add_argsort(8, 50257);
  add_cross_entropy(2048, 70);
  add_cross_entropy(64, 50257);
}

}  // namespace wick::bench
