// Tells the parameters that are blocks, whose tensors are only bytes, from the others.
#pragma once

#include <map>
#include <string>

#include "wick/compact.h"
#include "wick/nn/module.h"

namespace wick::nn {

// The matrices that a network holds in blocks, by their names in its state.
std::map<std::string, CompactMatrix> quantized_weights(const Module& network);

// Whether a parameter only names the format of the blocks beside it.
inline bool is_format_mark(const Tensor& parameter) { return parameter.dtype() == kUInt8 && parameter.numel() == 0; }

// The state without those, and with a tied weight under its first name alone.
NamedTensors distinct_weights(const Module& network);

}  // namespace wick::nn
