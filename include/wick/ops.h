// Differentiable functions of tensors, with PyTorch's names, broadcasting and type promotion.
#pragma once

#include "wick/factories.h"
#include "wick/ops/activation.h"
#include "wick/ops/convolution.h"
#include "wick/ops/elementwise.h"
#include "wick/ops/indexing.h"
#include "wick/ops/linear.h"
#include "wick/ops/loss.h"
#include "wick/ops/normalization.h"
#include "wick/ops/reduction.h"
#include "wick/ops/spatial.h"
#include "wick/slicing.h"
#include "wick/sparse.h"
#include "wick/tensor.h"
