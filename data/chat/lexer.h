// Cuts a Jinja template into tokens, with Transformers' settings: trim_blocks and lstrip_blocks.
#pragma once

#include "data/chat/value.h"

namespace wick::data::jinja {

struct Token {
  enum Type : uint8_t {
    kData,     // the text between tags
    kSymbol,   // an operator, a bracket, or one of {{ }} {% %}
    kName,     // keywords too
    kLiteral,  // a string or a number
    kEnd,
  };

  Type type = kEnd;
  int line = 0;
  std::string spelling{};  // of a symbol or a name
  Value value{};
};

// The last is kEnd. It keeps `line` at where it is, for the message of an error.
std::vector<Token> lex(std::string_view source, int& line);

}  // namespace wick::data::jinja
