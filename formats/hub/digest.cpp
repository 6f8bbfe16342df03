// Digests through OpenSSL.
#include "formats/hub/digest.h"

#include <openssl/evp.h>

#include <fstream>
#include <memory>
#include <vector>

#include "runtime/fail.h"
#include "runtime/quote.h"

namespace wick::hub {

std::string digest(const char* algorithm, std::string_view text, const std::string& path) {
  const auto check = [&](bool succeeded) {
    if (!succeeded) fail(algorithm, "OpenSSL cannot compute this digest");
  };
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  check(context && EVP_DigestInit_ex(context.get(), EVP_get_digestbyname(algorithm), nullptr) == 1);
  check(EVP_DigestUpdate(context.get(), text.data(), text.size()) == 1);
  if (!path.empty()) {
    std::ifstream file(path, std::ios::binary);
    for (std::vector<char> block(1 << 18); file.read(block.data(), std::ssize(block)).gcount() > 0;)
      check(EVP_DigestUpdate(context.get(), block.data(), file.gcount()) == 1);
    if (!file.eof()) fail(printable(path), "cannot read the file");
  }
  unsigned char bytes[EVP_MAX_MD_SIZE];
  unsigned size = 0;
  check(EVP_DigestFinal_ex(context.get(), bytes, &size) == 1);
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string hex;
  for (unsigned i = 0; i < size; ++i) hex += {kDigits[bytes[i] >> 4], kDigits[bytes[i] & 15]};
  return hex;
}

}  // namespace wick::hub
