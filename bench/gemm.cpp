// The matrix products to time: square ones, those of a training step, and those of decoding.
#include "bench/harness.h"
#include "kernels/gemm/variants.h"

namespace wick::bench {
namespace {

// The products of a linear layer, whose weight is stored [outputs, inputs].
enum class Form : uint8_t { kLinear, kReluDropout, kDropoutResidual, kInputGradient, kWeightGradient };
constexpr const char* kFormNames[] = {"linear", "relu_dropout", "dropout_residual", "dx", "dw"};

// `weights` is the dtype of a compact b.
void add_product(Form form, int64_t m, int64_t n, int64_t k, DType dtype, std::optional<DType> weights = {}) {
  const auto recipe = [=](Arrays& arrays) {
    kernels::GemmArgs args = {.m = m, .n = n, .k = k};
    const double largest = weights == kInt8 ? 127 : 1;
    args.a = {arrays.random(m * k, dtype), k, 1};
    args.b = {arrays.random(k * n, weights.value_or(dtype), -largest, largest), n, 1};
    if (weights == kInt8)
      args.b_scales = static_cast<float*>(arrays.random(k * n / kernels::kQuantizedBlock, kFloat32).data);
    if (form == Form::kWeightGradient) args.a = {args.a.values, 1, m};
    if (form < Form::kInputGradient) {
      args.b = {args.b.values, 1, k};
      args.bias = arrays.random(n, kFloat32);
    }
    if (form == Form::kReluDropout) args.activation = kernels::Activation::kRelu;
    if (form == Form::kReluDropout || form == Form::kDropoutResidual) args.dropout = kernels::dropout_mask(0.1, 1);
    if (form == Form::kDropoutResidual) args.residual = arrays.random(m * n, kFloat32);
    args.c = arrays.result(m * n, args.residual ? kFloat32 : dtype);
    return args;
  };
  // With a row or two, the time goes into reading the weights.
  const Work work = {.operations = m <= 2 ? 0 : 2.0 * static_cast<double>(m * n * k)};
  add(kernels::gemm,
      concat(kFormNames[static_cast<int>(form)], "/", m, "x", n, "x", k, "/", dtype,
             weights ? concat("_by_", *weights) : ""),
      work, recipe, kernels::reference::element);
}

void add_layer(Form form, int64_t tokens, int64_t outputs, int64_t inputs) {
  for (const DType dtype : {kFloat32, kFloat16}) add_product(form, tokens, outputs, inputs, dtype);
  for (const DType dtype : {kFloat32, kFloat16}) add_product(Form::kInputGradient, tokens, inputs, outputs, dtype);
  for (const DType dtype : {kFloat32, kFloat16}) add_product(Form::kWeightGradient, outputs, inputs, tokens, dtype);
}

}  // namespace

void add_gemm_cases(Device device) {
  for (const DType dtype : {kFloat32, kFloat16}) {
    if (device.is_cuda()) add_product(Form::kLinear, 4096, 4096, 4096, dtype);  // the others cannot fill a large GPU
  }
  for (const int64_t side : {64, 256, 512, 1024}) add_product(Form::kLinear, side, side, side, kFloat32);
  for (const DType dtype : {kFloat16, kBFloat16}) add_product(Form::kLinear, 512, 512, 512, dtype);
  add_product(Form::kLinear, 2048, 1024, 256, kFloat32);
  add_product(Form::kLinear, 128, 3072, 768, kFloat32);
  add_product(Form::kLinear, 8, 3072, 768, kFloat32);
  for (const int64_t rows : {1, 4, 16}) add_product(Form::kLinear, rows, 50257, 768, kFloat32);
  for (const DType weights : {kFloat16, kBFloat16, kInt8}) add_product(Form::kLinear, 1, 50257, 768, kFloat32, weights);
  for (const Form form : {Form::kLinear, Form::kInputGradient}) add_product(form, 128, 3072, 768, kFloat32, kInt8);
  add_product(Form::kInputGradient, 1, 3072, 768, kFloat32);

  constexpr int64_t kTokens = 1931;  // a packed batch has any length
  for (const int64_t width : {128, 256}) {
    add_layer(Form::kLinear, kTokens, 3 * width, width);
    add_layer(Form::kDropoutResidual, kTokens, width, width);
    add_layer(Form::kReluDropout, kTokens, 4 * width, width);
    add_layer(Form::kDropoutResidual, kTokens, width, 4 * width);
  }
}

}  // namespace wick::bench
