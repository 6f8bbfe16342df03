// Refuses files that a newer wick has written. docs/formats.md lists the formats and their versions.
#pragma once

#include <cstdint>
#include <string_view>

namespace wick {

// Throws unless the version is from 1 to `newest`.
void check_format_version(std::string_view where, int64_t version, int64_t newest);

// The same for a version in digits, as the metadata of a safetensors file holds it.
void check_format_version(std::string_view where, std::string_view version, int64_t newest);

}  // namespace wick
