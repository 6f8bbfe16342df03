// The core of wick in one header: tensors, ops, autograd, modules, optimizers and safetensors.
#pragma once

#include "wick/attention.h"
#include "wick/autograd.h"
#include "wick/compact.h"
#include "wick/cuda.h"
#include "wick/host.h"
#include "wick/lru_cache.h"
#include "wick/modes.h"
#include "wick/nn.h"
#include "wick/ops.h"
#include "wick/optim.h"
#include "wick/profiler.h"
#include "wick/random.h"
#include "wick/safetensors.h"
#include "wick/shared_memory.h"
#include "wick/system.h"
#include "wick/tensor.h"
