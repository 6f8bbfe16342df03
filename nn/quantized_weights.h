// Tells the parameters that are blocks, whose tensors are only bytes, from the others.
#pragma once

#include <map>
#include <string>

#include "wick/compact.h"
#include "wick/nn/module.h"

namespace wick::nn {

// The matrices that a network holds in blocks, by their names in its state.
std::map<std::string, CompactMatrix> quantized_weights(const Module& network);

}  // namespace wick::nn
