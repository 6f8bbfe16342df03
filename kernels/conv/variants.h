// The implementations of the convolution.
#pragma once

#include "kernels/conv/conv.h"
#include "kernels/conv/primitives.h"

namespace wick::kernels {

// The direct algorithm, over the primitives of any instruction set. No size may be 0.
namespace direct {
void conv(const Context& context, const ConvArgs& args, const Primitives& primitives);
void conv_input_gradient(const Context& context, const ConvArgs& args, const Primitives& primitives);
void conv_weight_gradient(const Context& context, const ConvArgs& args, const Primitives& primitives);
}  // namespace direct

// Element `index` of each kernel's result, before it is rounded.
namespace reference {
double conv_element(const ConvArgs& args, int64_t index);
double conv_input_gradient_element(const ConvArgs& args, int64_t index);
double conv_weight_gradient_element(const ConvArgs& args, int64_t index);
}  // namespace reference

}  // namespace wick::kernels
