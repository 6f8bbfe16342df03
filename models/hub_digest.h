// SHA-1 and SHA-256 (FIPS 180-4), which the Hub names its files by.
#pragma once

#include <string>
#include <string_view>

namespace wick::hub {

// In lower-case hexadecimal. SHA-1 takes two pieces, because git hashes a header before the contents.
std::string sha1(std::string_view first, std::string_view second = {});
std::string sha256(std::string_view bytes);

}  // namespace wick::hub
