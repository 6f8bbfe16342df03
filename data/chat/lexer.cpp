// Finds a template's tags, removes the white space around them that Jinja does, and reads what is in them.
#include "data/chat/lexer.h"

#include <algorithm>
#include <charconv>

#include "runtime/quote.h"

namespace wick::data::jinja {
namespace {

constexpr std::string_view kSymbols[] = {"//", "**", "==", "!=", ">=", "<=", "+", "-", "/", "*", "%", "~", "[",
                                         "]",  "(",  ")",  "{",  "}",  ">",  "<", "=", ".", ":", "|", ","};

int digit_value(int code) {
  if (code >= '0' && code <= '9') return code - '0';
  return (code | 0x20) >= 'a' && (code | 0x20) <= 'f' ? (code | 0x20) - 'a' + 10 : 16;
}

class Lexer {
 public:
  Lexer(std::string_view source, int& line)
      : source_(
            replace(replace(text_of(source), text_of("\r\n"), text_of("\n"), -1), text_of("\r"), text_of("\n"), -1)),
        line_(line) {
    if (!source_.empty() && source_.back() == '\n') source_.pop_back();
  }

  std::vector<Token> run() {
    while (at_ < source_.size()) {
      size_t tag = at_;
      while (tag < source_.size() && !has("{{", tag) && !has("{%", tag) && !has("{#", tag)) ++tag;
      read_data(tag);
      if (has("{#", at_)) {
        skip_comment();
      } else if (const size_t end = word_tag_end("raw", at_); end != kNowhere) {
        read_raw(end);
      } else if (at_ < source_.size()) {
        read_tag();
      }
    }
    add(Token::kEnd);
    return std::move(tokens_);
  }

 private:
  int code(size_t at) const { return at < source_.size() ? source_[at].code() : -1; }
  bool is_sign(size_t at) const { return code(at) == '-' || code(at) == '+'; }
  bool has(std::string_view text, size_t at) const {
    return std::ranges::all_of(text, [&](char c) { return code(at++) == c; });
  }
  size_t after_space(size_t at) const {
    while (at < source_.size() && is_space(source_[at])) ++at;
    return at;
  }

  void move_to(size_t to) {
    for (; at_ < to; ++at_) line_ += code(at_) == '\n' ? 1 : 0;
  }
  bool take(std::string_view text) {
    if (!has(text, at_)) return false;
    move_to(at_ + text.size());
    return true;
  }
  void add(Token::Type type, std::string_view spelling = "", Value value = {}) {
    tokens_.push_back({type, line_, std::string(spelling), std::move(value)});
  }

  // A minus in the tag that follows strips all white space. Else a statement or a comment loses its indentation.
  void read_data(size_t tag) {
    TextView data = TextView(source_).subspan(at_, tag - at_);
    if (code(tag + 2) == '-') {
      data = strip_right(data);
    } else if (tag < source_.size() && code(tag + 2) != '+' && !has("{{", tag)) {
      size_t start = tag;
      while (start > at_ && code(start - 1) != '\n' && is_space(source_[start - 1])) --start;
      if (start == 0 || code(start - 1) == '\n') data = data.first(start - at_);
    }
    if (!data.empty()) add(Token::kData, "", data);
    move_to(tag);
  }

  // Takes the end of a tag if it comes next. A statement or a comment also takes the line break after it.
  bool take_end(std::string_view end) {
    const int sign = is_sign(at_) ? code(at_) : 0;
    if (!has(end, at_ + (sign != 0 ? 1 : 0))) return false;
    move_to(at_ + (sign != 0 ? 3 : 2));
    if (sign == '-') move_to(after_space(at_));
    if (sign == 0 && end != "}}") take("\n");
    return true;
  }

  void skip_comment() {
    move_to(at_ + (is_sign(at_ + 2) ? 3 : 2));
    for (; !take_end("#}"); move_to(at_ + 1)) {
      if (at_ == source_.size()) refuse("a comment is not closed");
    }
  }

  // If a statement of this one word stands at `tag`, the place of its end.
  size_t word_tag_end(std::string_view word, size_t tag) const {
    if (!has("{%", tag)) return kNowhere;
    const size_t start = after_space(tag + (is_sign(tag + 2) ? 3 : 2));
    if (!has(word, start)) return kNowhere;
    const size_t end = after_space(start + word.size());
    return has("%}", end + (is_sign(end) ? 1 : 0)) ? end : kNowhere;
  }

  void read_raw(size_t end) {
    move_to(end);
    if (!take("%}")) take_end("%}");  // here alone, the line break stays
    size_t tag = at_;
    for (; (end = word_tag_end("endraw", tag)) == kNowhere; ++tag) {
      if (tag >= source_.size()) refuse("\"raw\" is not closed");
    }
    read_data(tag);
    move_to(end);
    take_end("%}");
  }

  void read_tag() {
    const bool prints = has("{{", at_);
    const std::string_view end = prints ? "}}" : "%}";
    add(Token::kSymbol, prints ? "{{" : "{%");
    move_to(at_ + (is_sign(at_ + 2) ? 3 : 2));
    int braces = 0;  // within a dict, }} ends no tag
    for (move_to(after_space(at_)); braces > 0 || !take_end(end); move_to(after_space(at_))) {
      if (at_ == source_.size()) refuse("a tag is not closed");
      braces += code(at_) == '{' ? 1 : code(at_) == '}' ? -1 : 0;
      read_token();
    }
    add(Token::kSymbol, end);
  }

  void read_token() {
    if (code(at_) == '"' || code(at_) == '\'') return read_string();
    if (digit_value(code(at_)) < 10) return read_number();
    const size_t start = at_;
    while (at_ < source_.size() && (is_letter(source_[at_]) || is_digit(source_[at_]) || code(at_) == '_')) ++at_;
    const TextView name = TextView(source_).subspan(start, at_ - start);
    if (!name.empty()) return add(Token::kName, utf8_of(name), name);
    for (const std::string_view symbol : kSymbols) {
      if (take(symbol)) return add(Token::kSymbol, symbol);
    }
    refuse("unexpected character ", quote(utf8_of({&source_[at_], 1})));
  }

  void read_number() {
    const bool is_index = code(at_ - 1) == '.';  // as in list.0.1
    const int base = take("0x") ? 16 : take("0o") ? 8 : take("0b") ? 2 : 10;
    std::string digits;
    // Takes digits if they come after so many other characters, and those too.
    const auto take_digits = [&](size_t before) {
      if (digit_value(code(at_ + before)) >= base) return false;
      while (before-- > 0) digits += static_cast<char>(code(at_++));
      for (; digit_value(code(at_)) < base || code(at_) == '_'; ++at_) {
        if (code(at_) != '_') digits += static_cast<char>(code(at_));
      }
      return true;
    };
    take_digits(0);
    const bool has_point = base == 10 && !is_index && code(at_) == '.' && take_digits(1);
    const bool has_exponent = base == 10 && (code(at_) | 0x20) == 'e' && take_digits(is_sign(at_ + 1) ? 2 : 1);
    const char* end = digits.data() + digits.size();
    Value number = has_point || has_exponent ? Value(0.0) : Value(0);
    const auto read = number.is(Kind::kFloat) ? std::from_chars(digits.data(), end, number.fraction)
                                              : std::from_chars(digits.data(), end, number.whole, base);
    if (read.ec != std::errc()) refuse("the number ", quote(digits), " does not fit 64 bits");
    add(Token::kLiteral, "", number);
  }

  void read_string() {
    const int mark = code(at_++);
    Text text;
    while (code(at_) != mark) {
      if (at_ == source_.size()) refuse("a string is not closed");
      if (take("\\")) {
        read_escape(text);
      } else {
        text.push_back(source_[at_]);
        move_to(at_ + 1);
      }
    }
    ++at_;
    add(Token::kLiteral, "", std::move(text));
  }

  void read_escape(Text& text) {
    constexpr std::string_view kLetters = "\\'\"abfnrtv";
    constexpr std::string_view kMeanings = "\\'\"\a\b\f\n\r\t\v";
    if (take("\n")) return;
    for (size_t i = 0; i < kLetters.size(); ++i) {
      if (take(kLetters.substr(i, 1))) return append(text, kMeanings.substr(i, 1));
    }
    if (take("N"))
      refuse("the escape \\N is not supported; wick has \\x, \\u, \\U, octal ones and those of one letter");
    const int hex_digits = take("x") ? 2 : take("u") ? 4 : take("U") ? 8 : 0;
    const int base = hex_digits > 0 ? 16 : 8;
    int64_t value = 0;
    int count = 0;
    for (; count < (hex_digits > 0 ? hex_digits : 3) && digit_value(code(at_)) < base; ++count)
      value = value * base + digit_value(code(at_++));
    if (count < hex_digits || value > 0x10FFFF || (value >= 0xD800 && value <= 0xDFFF))
      refuse("an escape in a string is no character");
    text.emplace_back(count == 0 ? '\\' : static_cast<int>(value));
  }

  Text source_;
  int& line_;
  size_t at_ = 0;
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> lex(std::string_view source, int& line) { return Lexer(source, line).run(); }

}  // namespace wick::data::jinja
