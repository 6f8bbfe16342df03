// Stores single numbers in state dicts, as tensors of no dimensions.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "wick/tensor.h"

namespace wick::optim {

Tensor real_entry(double value);
Tensor count_entry(int64_t value);

// These throw, in the name of `where`, if the entry is missing or of another kind.
const Tensor& find_entry(std::string_view where, const NamedTensors& state, const std::string& name);
double read_real(std::string_view where, const NamedTensors& state, const std::string& name);
int64_t read_count(std::string_view where, const NamedTensors& state, const std::string& name);

}  // namespace wick::optim
