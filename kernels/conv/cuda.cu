// The implicit-GEMM convolution on a GPU's ordinary cores, and the small passes around any convolution there.
#include "kernels/conv/cuda_problem.h"
#include "kernels/cuda/register_product.h"

namespace wick::kernels::cuda {
namespace {

template <class T>
void run_add_bias(const Context& context, Input bias, int64_t channels, Output image, int64_t size) {
  for_each(context, size,
           [=] __device__(int64_t i) { store(image, i, load<T>(image, i) + load<T>(bias, i % channels)); });
}

}  // namespace

template <ConvResult Result>
void conv(const Context& context, const ConvArgs& args) {
  const ReorderedWeight reordered(context, args);
  const ConvProblem<Result> problem(reordered.args, args.shape);
  args.result.dtype == kFloat64 ? plain_product<double>(context, problem) : plain_product<float>(context, problem);
}

template <ConvResult Result>
void conv_registers(const Context& context, const ConvArgs& args) {
  const ReorderedWeight reordered(context, args);
  register_product(context, ConvProblem<Result>(reordered.args, args.shape));
}

WICK_INSTANTIATE_CONV(conv);
WICK_INSTANTIATE_CONV(conv_registers);

void reorder_weight(const Context& context, const ConvShape& shape, Input from, Output to, bool back) {
  const int64_t rows = back ? shape.in_channels : shape.taps();  // of the matrix that each output has in `to`
  const int64_t columns = back ? shape.taps() : shape.in_channels;
  for_each(context, shape.weight_size(), [=] __device__(int64_t i) {
    int64_t out = i;
    const int64_t column = take(out, columns);
    const int64_t row = take(out, rows);
    move_element(to, i, from, (out * columns + column) * rows + row);
  });
}

void add_bias(const Context& context, Input bias, int64_t channels, Output image, int64_t size) {
  WICK_FOR_FLOATS(run_add_bias, image.dtype)(context, bias, channels, image, size);
}

}  // namespace wick::kernels::cuda
