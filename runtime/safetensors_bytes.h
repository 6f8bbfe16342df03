// The safetensors format for bytes that are not in a file of their own. Errors start with `where`.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "wick/safetensors.h"

namespace wick::safetensors {

// Hands `write` the bytes that save() would put into a file, piece by piece.
void encode(const NamedTensors& tensors, const Metadata& metadata, const std::string& where,
            const std::function<void(std::string_view)>& write);

// Checks the bytes as load() does, and gives copies of the tensors.
Contents decode(std::string_view bytes, const std::string& where);

}  // namespace wick::safetensors
