// LoRA on a convolution, as PEFT has it: A is a convolution like the base's down to the rank, and B is 1 x 1.
#pragma once

#include "nn/lora_layers.h"
#include "wick/nn/convolution.h"

namespace wick::nn::lora {

// The module, if it is a Conv2d itself and of one group. PEFT cannot merge any other.
const Conv2d* as_plain_conv(const Module& module);
// What an update adds to the base's result for `x`.
Tensor conv_update(const Conv2d& base, const Tensor& x, const Update& update);
// A frozen convolution whose weight includes the update.
std::shared_ptr<Module> merged_conv(const Conv2d& base, const Update& update);

}  // namespace wick::nn::lora
