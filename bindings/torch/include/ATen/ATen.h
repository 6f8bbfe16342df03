// All of at:: and c10::.
#pragma once

#include "ATen/Context.h"
#include "ATen/Functions.h"
#include "ATen/Parallel.h"
#include "ATen/Tensor.h"
#include "ATen/TensorIndexing.h"
#include "ATen/TensorOperators.h"
#include "c10/core/GradMode.h"
#include "c10/core/InferenceMode.h"
#include "c10/util/irange.h"
