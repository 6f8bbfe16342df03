// The functions of torch::nn::functional. Each stands beside the layer that calls it.
#pragma once

#include "torch/nn/modules.h"
