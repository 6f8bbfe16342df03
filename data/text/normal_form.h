// Puts text into one of Unicode's normal forms, as Hugging Face's tokenizers do.
#pragma once

#include <string>
#include <string_view>

namespace wick::data {

struct NormalForm {
  bool compose = false;        // the C of NFC and NFKC
  bool compatibility = false;  // the K of NFKC and NFKD
};

// The text must be valid UTF-8.
std::string to_normal_form(std::string_view text, NormalForm form);

}  // namespace wick::data
