// Carries weights between a checkpoint and a network, a strip at a time, so that none is held twice.
#pragma once

#include <set>
#include <string>

#include "nn/quantized_weights.h"
#include "wick/compact.h"
#include "wick/formats/weight_source.h"
#include "wick/nn/module.h"

namespace wick::models {

using nn::quantized_weights;
using StoredEntry = formats::WeightSource::Entry;

// A stored matrix, or its transpose, as this type.
CompactMatrix read_matrix(const formats::WeightSource& source, const StoredEntry& entry, bool transposed,
                          WeightType type);
// Copies a stored tensor into one of its shape, of any dtype and strides.
void read_into(const formats::WeightSource& source, const StoredEntry& entry, const Tensor& place);
// Fails unless two stored matrices, which a config ties, have the same values.
void check_same(const formats::WeightSource& source, const StoredEntry& first, const StoredEntry& second);

// Fails if a network has read a weight that is infinite or NaN.
void check_finite(const nn::Module& network, const formats::WeightSource& source);

// A network's state as checkpoints hold it, with blocks as float32. It fails if there are adapters that are not merged.
NamedTensors stored_weights(const nn::Module& network, const std::set<std::string>& transposed = {});

}  // namespace wick::models
