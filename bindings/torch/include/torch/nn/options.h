// The options of the layers. Each stands beside its layer.
#pragma once

#include "torch/nn/modules.h"
