// LibTorch's C++ frontend, on wick. docs/libtorch.md lists what it covers.
#pragma once

#include "torch/autograd.h"
#include "torch/cuda.h"
#include "torch/data.h"
#include "torch/mps.h"
#include "torch/nn.h"
#include "torch/optim.h"
#include "torch/serialize.h"
#include "torch/types.h"
#include "torch/version.h"
#include "torch/xpu.h"
