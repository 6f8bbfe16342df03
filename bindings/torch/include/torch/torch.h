// LibTorch's C++ frontend, on wick. docs/libtorch.md lists what it covers.
#pragma once

#include "torch/types.h"
