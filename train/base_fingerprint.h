// Tells the bases of runs apart, wherever their files are, so that a run is resumed only on its own.
#pragma once

#include <string>

#include "wick/models/hub.h"
#include "wick/nn/module.h"
#include "wick/weight_type.h"

namespace wick::train {

struct BaseFingerprintOptions {
  bool names = false;       // whether the weights' names and sizes count too
  bool transposed = false;  // whether the files hold linear weights as [in, out]
  NamedTensors left_out{};  // weights that are not from the files
};

// Of a network that was read from these files. It covers every byte of a GGUF file, and else each weight's first row.
std::string base_fingerprint(nn::Module& network, hub::Repository& files, const BaseFingerprintOptions& options);

// What checkpoint.json calls a type.
inline const char* setting_of(WeightType type) { return type == kQ8_0 ? "int8" : to_string(type); }

}  // namespace wick::train
