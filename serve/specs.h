// Holds values to a model's specs, and names their datatypes as KServe does.
#pragma once

#include "wick/serve/deployable.h"

namespace wick::serve {

// What a Deployable says of itself, asked once and checked.
struct Signature {
  explicit Signature(const Deployable& model);

  // Each throws InvalidRequest.
  const TensorSpec& input(const std::string& name) const;
  const TensorSpec& output(const std::string& name) const;
  void check_shape(const TensorSpec& spec, const Shape& shape) const;
  void check_inputs(const Values& values) const;

  // The outputs on the CPU. It throws Error unless they fit the specs and, in a batch, have so many rows.
  Values checked_outputs(const Values& values, int64_t rows) const;
  // The rows of checked inputs, or 1 if the model takes no batches.
  int64_t rows_of(const Values& values) const;

  std::vector<TensorSpec> inputs;
  std::vector<TensorSpec> outputs;
  int64_t max_batch_size;
  int64_t most_strings = INT64_MAX;  // in one input
};

// Such as "FP32" or "BYTES".
const char* datatype_of(const TensorSpec& spec);

}  // namespace wick::serve
