// The variants of the convolution and its gradients.
#include "kernels/conv/variants.h"

namespace wick::kernels {
namespace {

bool in_float32(const ConvArgs& args) {
  const auto fits = [](Input values) { return !values || fits_float32(values.dtype); };
  const bool empty = args.shape.x_size() == 0 || args.shape.y_size() == 0;
  return !empty && fits(args.x) && fits(args.weight) && fits(args.y) && fits(args.bias) && fits(args.result);
}

template <auto Algorithm>
struct Direct {
  template <const direct::Primitives& Set>
  static void on(const Context& context, const ConvArgs& args) {
    Algorithm(context, args, Set);
  }
};

template <auto Element, auto Size>
void run_reference(const Context& context, const ConvArgs& args) {
  context.parallel_ranges((args.shape.*Size)(), 64, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) args.result.set(i, Element(args, i));
  });
}

// A depthwise convolution would leave nearly all of a tile empty.
[[maybe_unused]] bool fills_tiles(const ConvArgs& args) {
  return in_float32(args) && args.shape.in_channels * args.shape.out_channels > 2;
}

using cuda::ConvResult;

// Whether Winograd's algorithm is allowed, applies, and saves more products than its transforms cost.
[[maybe_unused]] bool suits_winograd(const ConvArgs& args) {
  const ConvShape& s = args.shape;
  const auto applies = [](const ConvAxis& axis) { return axis.taps == 3 && axis.stride == 1 && axis.dilation == 1; };
  if (!args.winograd || !in_float32(args) || s.groups != 1 || !applies(s.rows) || !applies(s.columns)) return false;
  // Costs in multiply-adds. Those of transforming a tile or a filter are rough, and lean towards the direct way.
  constexpr double kTileCost = 600;
  constexpr double kFilterCost = 250;
  const auto inputs = static_cast<double>(round_up(s.in_channels, 8));
  const auto outputs = static_cast<double>(round_up(s.out_channels, 8));
  const auto tiles = static_cast<double>(s.batch * ceil_div(s.rows.output, 4) * ceil_div(s.columns.output, 4));
  const double direct = 9 * static_cast<double>(s.y_size()) * static_cast<double>(s.in_channels);
  return (36 * tiles + kFilterCost) * inputs * outputs + kTileCost * tiles * (inputs + outputs) < direct;
}

template <ConvResult Result, auto Y, auto X, auto Weight, auto Otherwise>
void run_winograd(const Context& context, const ConvArgs& args) {
  constexpr auto kRun = Result == ConvResult::kY ? Y : Result == ConvResult::kX ? X : Weight;
  if (!kRun(context, args)) Otherwise(context, args);
}

#define WICK_WINOGRAD_VARIANT(set, backend, unused)                                                                   \
  {Backend::backend,                                                                                                  \
   run_winograd<Result, set::winograd::conv, set::winograd::conv_input_gradient, set::winograd::conv_weight_gradient, \
                Direct<Algorithm>::template on<set::conv_primitives>>,                                                \
   suits_winograd, "winograd"},

template <ConvResult Result, auto Algorithm, auto Element, auto Size>
constexpr Variant<ConvArgs> kVariants[] = {
    WICK_GPU_VARIANT(kCudnn, cuda::conv_cudnn<Result>, cuda::conv_suits_cudnn)         //
    WICK_GPU_VARIANT(kCudaMma, cuda::conv_mma<Result>, cuda::conv_suits_mma)           //
    WICK_GPU_VARIANT(kCudaRegisters, cuda::conv_registers<Result>, fills_tiles)        //
    WICK_GPU_VARIANT(kCuda, cuda::conv<Result>)                                        //
    WICK_EACH_SET(WICK_WINOGRAD_VARIANT, 0)                                            //
    WICK_SIMD_VARIANT_OF(Direct<Algorithm>::template on, conv_primitives, in_float32)  //
    {Backend::kEigen, Direct<Algorithm>::template on<eigen::conv_primitives>, in_float32},
    {Backend::kReference, run_reference<Element, Size>},
};

}  // namespace

constinit const Kernel<ConvArgs> conv = {
    "conv", kVariants<ConvResult::kY, direct::conv, reference::conv_element, &ConvShape::y_size>};
constinit const Kernel<ConvArgs> conv_input_gradient = {
    "conv_input_gradient",
    kVariants<ConvResult::kX, direct::conv_input_gradient, reference::conv_input_gradient_element, &ConvShape::x_size>};
constinit const Kernel<ConvArgs> conv_weight_gradient = {
    "conv_weight_gradient", kVariants<ConvResult::kWeight, direct::conv_weight_gradient,
                                      reference::conv_weight_gradient_element, &ConvShape::weight_size>};

}  // namespace wick::kernels
