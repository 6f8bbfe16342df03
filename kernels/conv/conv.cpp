// The variants of the convolution and its gradients.
#include "kernels/conv/variants.h"

namespace wick::kernels {
namespace {

bool in_float32(const ConvArgs& args) {
  const auto fits = [](Input values) { return !values || fits_float32(values.dtype); };
  const bool empty = args.shape.x_size() == 0 || args.shape.y_size() == 0;
  return !empty && fits(args.x) && fits(args.weight) && fits(args.y) && fits(args.bias) && fits(args.result);
}

template <auto Algorithm, const direct::Primitives& Set>
void run_direct(const Context& context, const ConvArgs& args) {
  Algorithm(context, args, Set);
}

template <auto Element, auto Size>
void run_reference(const Context& context, const ConvArgs& args) {
  context.parallel_ranges((args.shape.*Size)(), 64, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) args.result.set(i, Element(args, i));
  });
}

template <auto Algorithm, auto Element, auto Size>
constexpr Variant<ConvArgs> kVariants[] = {
    WICK_AVX2_VARIANT(run_direct<Algorithm, avx2::conv_primitives>, in_float32)  //
    {Backend::kEigen, run_direct<Algorithm, eigen::conv_primitives>, in_float32},
    {Backend::kReference, run_reference<Element, Size>},
};

}  // namespace

constinit const Kernel<ConvArgs> conv = {"conv", kVariants<direct::conv, reference::conv_element, &ConvShape::y_size>};
constinit const Kernel<ConvArgs> conv_input_gradient = {
    "conv_input_gradient",
    kVariants<direct::conv_input_gradient, reference::conv_input_gradient_element, &ConvShape::x_size>};
constinit const Kernel<ConvArgs> conv_weight_gradient = {
    "conv_weight_gradient",
    kVariants<direct::conv_weight_gradient, reference::conv_weight_gradient_element, &ConvShape::weight_size>};

}  // namespace wick::kernels
