// The checksums that the Hub names its files by.
#pragma once

#include <string>
#include <string_view>

namespace wick::hub {

// The digest of `text` and then, if there is a path, of that file, in lower-case hexadecimal. The algorithm has
// OpenSSL's name, such as "SHA256".
std::string digest(const char* algorithm, std::string_view text, const std::string& path = "");

}  // namespace wick::hub
