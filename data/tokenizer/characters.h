// Unicode as Hugging Face's tokenizers know it: classes of characters, lower case, normal forms, and bytes as letters.
#pragma once

#include <string>
#include <string_view>

#include "data/tokenizer/piece.h"

namespace wick::data::tokenizing {

// Unicode's word characters, for a set in a Pattern. They include the joiners and the letters in circles and squares.
inline constexpr std::string_view kWordCharacters = R"(\p{L}\p{M}\d\p{Nl}\p{Pc}\x{200C}\x{200D}\x{24B6}-\x{24E9})"
                                                    R"(\x{1F130}-\x{1F149}\x{1F150}-\x{1F169}\x{1F170}-\x{1F189})";

bool is_white_space(int code);
// With the symbols of ASCII, as for BERT.
bool is_punctuation(int code);
// A control, format or private character.
bool is_control(int code);
bool is_mark(int code);
bool is_nonspacing_mark(int code);

void add_lower_case(int code, size_t position, Rewrite& result);

struct NormalForm {
  bool compose = false;        // the C of NFC and NFKC
  bool compatibility = false;  // the K of NFKC and NFKD
};

Rewrite to_normal_form(const Piece& piece, NormalForm form);

// A byte-level tokenizer spells each byte as one visible character, such as "Ġ" for a space.
int byte_character(unsigned char byte);
// Appends the bytes that a token stands for. One that has any other character, as added tokens may, stands for itself.
void append_token_bytes(std::string& bytes, std::string_view spelling);

}  // namespace wick::data::tokenizing
