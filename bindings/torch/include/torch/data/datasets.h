// The bases of datasets, and those that come ready.
#pragma once

#include "torch/data/datasets/base.h"
#include "torch/data/datasets/mnist.h"
#include "torch/data/datasets/tensor.h"
