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

// The list of ops, from which bindings are made. Each header of ops/ ends with its part. It has X(name) for an op that
// LibTorch has with these arguments, and OWN(name) for any other. An overload's parameter types follow its name.
// clang-format off
#define WICK_OPS(X, OWN) \
  WICK_ACTIVATION_OPS(X, OWN) WICK_CONVOLUTION_OPS(X, OWN) WICK_ELEMENTWISE_OPS(X, OWN) \
  WICK_INDEXING_OPS(X, OWN) WICK_LINEAR_OPS(X, OWN) WICK_LOSS_OPS(X, OWN) \
  WICK_NORMALIZATION_OPS(X, OWN) WICK_REDUCTION_OPS(X, OWN) WICK_SPATIAL_OPS(X, OWN)
// clang-format on
