// The matrix products to time: square ones, those of a training step, and those of decoding, with floats
// or with quantized weights.
#include <cmath>

#include "bench/case.h"
#include "kernels/gemm/variants.h"
#include "kernels/quantized/variants.h"

namespace wick::bench {
namespace {

// What a form does with the sums, and where they go.
void add_epilogue(const std::string& form, DType dtype, Arrays& arrays, kernels::GemmArgs& args) {
  const int64_t results = args.batch * args.m * args.n;
  if (form == "relu_dropout") args.activation = kernels::Activation::kRelu;
  if (form == "relu_dropout" || form == "dropout_residual") args.dropout = kernels::dropout_mask(0.1, 1);
  if (form == "dropout_residual") args.residual = arrays.random(results, kFloat32);
  args.c = arrays.result(results, args.residual ? kFloat32 : dtype);
}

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
    args.b = {arrays.random(batch * k * n, weights.value_or(dtype).dtype), n, 1, apart * k * n};
    if (form == "dw") args.a = {args.a.values, 1, m, args.a.batch_stride};
    if (is_forward) {
      args.b = {args.b.values, 1, k, args.b.batch_stride};
      args.bias = arrays.random(n, kFloat32);
    }
    add_epilogue(form, dtype, arrays, args);
    return args;
  };
  Case& added =
      problem.add(kernels::gemm, {2.0 * static_cast<double>(batch * m * n * k)}, recipe, kernels::reference::element);
  // Each factor has a variance of 1/3.
  added.magnitude = std::sqrt(static_cast<double>(k)) / 3;
}

Quantization format_for(const Problem& problem, int64_t columns) {
  const WeightType type = problem.weights.value_or(problem.dtype);
  problem.require(columns % type.block_size() == 0,
                  concat("a row of ", type, " must be a multiple of ", type.block_size(), " long").c_str());
  return type.quantization;
}

void add_quantized_product(Problem& problem) {
  const int64_t m = problem.sizes[0];
  const int64_t n = problem.sizes[1];
  const int64_t k = problem.sizes[2];
  const auto recipe = [=, form = problem.form, dtype = problem.dtype, format = format_for(problem, k)](Arrays& arrays) {
    // Blocks of zeros have no scale, and one large value rounds the rest of its block to almost nothing.
    const auto uneven = [](int64_t i, double value) {
      return i / kernels::kStep % 5 == 4 ? 0 : value * (i % 97 == 0 ? 50 : 1);
    };
    kernels::GemmArgs args = {.m = m, .n = n, .k = k};
    args.a = {arrays.random(m * k, dtype, -1, 1, uneven), k, 1};
    args.b.values = {arrays.random_panels(format, n, k), kUInt8};
    args.bias = arrays.random(n, kFloat32);
    add_epilogue(form, dtype, arrays, args);
    return kernels::QuantizedGemmArgs{args, format};
  };
  Case& added =
      problem.add(kernels::quantized_gemm, {.operations = 2.0 * static_cast<double>(m * n * k), .beyond_fma = true},
                  recipe, kernels::reference::quantized_element);
  added.magnitude = std::sqrt(static_cast<double>(k)) / 4;
}

// `gather` takes as many rows as there are, in no order, as an embedding does.
void add_dequantize(Problem& problem) {
  const int64_t count = problem.sizes[0];
  const int64_t columns = problem.sizes[1];
  const auto recipe = [=, gathers = problem.form == "gather", dtype = problem.dtype,
                       format = format_for(problem, columns)](Arrays& arrays) {
    std::vector<int64_t> rows(count);
    for (int64_t i = 0; i < count; ++i) rows[i] = (i * 7919 + 5) % count;
    return kernels::DequantizeArgs{.format = format,
                                   .panels = arrays.random_panels(format, count, columns),
                                   .columns = columns,
                                   .count = count,
                                   .rows = gathers ? arrays.copy_of(rows.data(), count) : nullptr,
                                   .values = arrays.result(count * columns, dtype)};
  };
  problem.add(kernels::dequantize, {}, recipe);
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

// The shapes are GPT-2's, as in gemm, and every format fits them.
std::vector<Family> quantized_families(Device device) {
  Family products = {"MxNxK", {"linear", "relu_dropout", "dropout_residual"}, add_quantized_product, {}, {}};
  for (const WeightType type : weight_types()) {
    if (!type.is_quantized()) continue;
    products.dtypes.emplace_back(to_string(type));
    products.choices.push_back({"linear", "1x3072x768", to_string(type)});
  }
  products.dtypes.insert(products.dtypes.end(), {"float16_by_q8_0", "bfloat16_by_q4_0"});
  for (const char* dtype : {"q8_0", "q4_0", "q4_k"}) {
    for (const char* shape : {"4x3072x768", "128x3072x768"}) products.choices.push_back({"linear", shape, dtype});
  }
  products.choices.push_back({"linear", "1x50257x768", "q4_0"});
  // A GPU's cache holds those, and they take it about as long as a launch.
  for (const char* shape : {"1x28672x4096", "8x28672x4096", "512x4096x4096"}) {
    if (device.is_cuda()) products.choices.push_back({"linear", shape, "q4_k"});
  }

  Family rows = {"ROWSxCOLUMNS", {"whole", "gather"}, add_dequantize, {}, products.dtypes};
  rows.choices = {{"whole", "352x768", "q8_0"}, {"whole", "352x768", "q4_k"}, {"gather", "128x768", "q6_k"}};
  return {products, rows};
}

}  // namespace wick::bench
