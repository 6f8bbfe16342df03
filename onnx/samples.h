// Made-up inputs, for finding out what a graph does where the user has given none.
#pragma once

#include <vector>

#include "wick/onnx/summary.h"
#include "wick/tensor.h"

namespace wick::onnx {

// Whether a graph is unfit to be tried, since the values decide how long it runs.
bool may_never_end(const Summary& summary);

// A first dimension that may vary gets `rows`, as do those of its name, and any other gets 32. Floats and bytes are
// spread out, and other integers are 0 or 1, which suits both masks and ids. Throws if an input would be very large, or
// has no known rank.
std::vector<Tensor> sample_inputs(const std::vector<TensorSpec>& specs, int64_t rows, uint64_t seed);

}  // namespace wick::onnx
