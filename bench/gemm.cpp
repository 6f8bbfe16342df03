// The matrix products to time: square ones, those of a training step, and those of decoding.
#include <cmath>

#include "bench/case.h"
#include "kernels/gemm/variants.h"

namespace wick::bench {
namespace {

// The products of a linear layer, whose weight is stored [outputs, inputs]. In dx and dw, b is row-major.
void add_product(Problem& problem) {
  const int64_t m = problem.sizes[0];
  const int64_t n = problem.sizes[1];
  const int64_t k = problem.sizes[2];
  const int64_t batch = problem.option("b", 1);
  const bool is_forward = problem.form != "dx" && problem.form != "dw";

  const auto recipe = [=, form = problem.form, dtype = problem.dtype, weights = problem.weights](Arrays& arrays) {
    kernels::GemmArgs args = {.batch = batch, .m = m, .n = n, .k = k};
    const int64_t apart = batch > 1 ? 1 : 0;
    args.a = {arrays.random(batch * m * k, dtype), k, 1, apart * m * k};
    args.b = {arrays.random(batch * k * n, weights.value_or(dtype)), n, 1, apart * k * n};
    if (form == "dw") args.a = {args.a.values, 1, m, args.a.batch_stride};
    if (is_forward) {
      args.b = {args.b.values, 1, k, args.b.batch_stride};
      args.bias = arrays.random(n, kFloat32);
    }
    if (form == "relu_dropout") args.activation = kernels::Activation::kRelu;
    if (form == "relu_dropout" || form == "dropout_residual") args.dropout = kernels::dropout_mask(0.1, 1);
    if (form == "dropout_residual") args.residual = arrays.random(batch * m * n, kFloat32);
    args.c = arrays.result(batch * m * n, args.residual ? kFloat32 : dtype);
    return args;
  };
  Case& added =
      problem.add(kernels::gemm, {2.0 * static_cast<double>(batch * m * n * k)}, recipe, kernels::reference::element);
  // Each factor has a variance of 1/3.
  added.magnitude = std::sqrt(static_cast<double>(k)) / 3;
}

}  // namespace

Family gemm_family(Device device) {
  Family family = {"MxNxK_bBATCH", {"linear", "relu_dropout", "dropout_residual", "dx", "dw"}, add_product};
  family.dtypes.insert(family.dtypes.end(), {"float32_by_float16", "float32_by_bfloat16"});
  const auto add = [&](const char* form, int64_t m, int64_t n, int64_t k, const char* dtype = "float32") {
    family.choices.push_back({form, concat(m, "x", n, "x", k), dtype});
  };
  const auto add_layer = [&](const char* form, int64_t outputs, int64_t inputs) {
    constexpr int64_t kTokens = 1931;  // a packed batch has any length
    for (const char* dtype : {"float32", "float16"}) add(form, kTokens, outputs, inputs, dtype);
    for (const char* dtype : {"float32", "float16"}) add("dx", kTokens, inputs, outputs, dtype);
    for (const char* dtype : {"float32", "float16"}) add("dw", outputs, inputs, kTokens, dtype);
  };

  for (const char* dtype : {"float32", "float16"}) {
    if (device.is_cuda()) add("linear", 4096, 4096, 4096, dtype);  // the others cannot fill a large GPU
  }
  for (const int64_t side : {64, 256, 512, 1024}) add("linear", side, side, side);
  for (const char* dtype : {"float16", "bfloat16"}) add("linear", 512, 512, 512, dtype);
  add("linear", 2048, 1024, 256);
  add("linear", 128, 3072, 768);
  add("linear", 8, 3072, 768);
  for (const int64_t rows : {1, 4, 16}) add("linear", rows, 50257, 768);
  for (const char* dtype : {"float32_by_float16", "float32_by_bfloat16"}) {
    add("linear", 1, 50257, 768, dtype);
  }
  add("dx", 1, 3072, 768);
  for (const int64_t width : {128, 256}) {
    add_layer("linear", 3 * width, width);
    add_layer("dropout_residual", width, width);
    add_layer("relu_dropout", 4 * width, width);
    add_layer("dropout_residual", width, 4 * width);
  }
  return family;
}

}  // namespace wick::bench
