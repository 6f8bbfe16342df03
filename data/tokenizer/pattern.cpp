// Rewrites Oniguruma's patterns for PCRE2, and runs them.
#include "data/tokenizer/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <new>

#include "runtime/fail.h"
#include "runtime/quote.h"
#include "runtime/utf8.h"

namespace wick::data::tokenizing {
namespace {

using namespace std::string_view_literals;

// A long run of white space takes a few steps for each character, and the default limit is ten million.
constexpr uint32_t kMostSteps = 500'000'000;

struct Category {
  std::string_view name;
  std::string_view added;  // code points in hexadecimal
};

// The general categories that a pattern may name, with what they gained from Unicode 14 (PCRE2 10.42) to Unicode 16
// (Oniguruma). A name of one letter has the additions of all rows that start with it.
constexpr Category kCategories[] = {
    {"L", ""},
    {"Lu", "1C89 A7CB-A7CC A7DA A7DC 10D50-10D65"},
    {"Ll", "1C8A A7CD A7DB 10D70-10D85 1DF25-1DF2A"},
    {"Lt", ""},
    {"Lm", "10D4E 10D6F 16D40-16D42 16D6B-16D6C 1E030-1E06D 1E4EB"},
    {"Lo",
     "105C0-105F3 10D4A-10D4D 10D4F 10EC2-10EC4 1123F-11240 11380-11389 1138B 1138E 11390-113B5 113B7 113D1 113D3 "
     "11BC0-11BE0 11F02 11F04-11F10 11F12-11F33 1342F 13441-13446 13460-143FA 16100-1611D 16D43-16D6A 18CFF 1B132 "
     "1B155 1E4D0-1E4EA 1E5D0-1E5ED 1E5F0 2B739 2EBF0-2EE5D 31350-323AF"},
    {"M",
     "897 CF3 ECE 10D69-10D6D 10EFC-10EFF 11241 113B8-113C0 113C2 113C5 113C7-113CA 113CC-113D0 113D2 113E1-113E2 "
     "11F00-11F01 11F03 11F34-11F3A 11F3E-11F42 11F5A 13440 13447-13455 1611E-1612F 1E08F 1E4EC-1E4EF 1E5EE-1E5EF"},
    {"N", ""},
    {"Nd",
     "10D40-10D49 116D0-116E3 11BF0-11BF9 11F50-11F59 16130-16139 16D70-16D79 1CCF0-1CCF9 1E4F0-1E4F9 "
     "1E5F1-1E5FA"},
    {"Nl", ""},
    {"No", "1D2C0-1D2D3"},
    {"P", "1B4E-1B4F 1B7F 10D6E 113D4-113D5 113D7-113D8 11B00-11B09 11BE1 11F43-11F4F 16D6D-16D6F 1E5FF"},
    {"Pc", ""},
    {"S",
     "2427-2429 2FFC-2FFF 31E4-31E5 31EF 10D8E-10D8F 1CC00-1CCEF 1CD00-1CEB3 1F6DC 1F774-1F776 1F77B-1F77F 1F7D9 "
     "1F8B2-1F8BB 1F8C0-1F8C1 1FA75-1FA77 1FA87-1FA89 1FA8F 1FAAD-1FAAF 1FABB-1FABF 1FAC6 1FACE-1FACF 1FADA-1FADC "
     "1FADF 1FAE8-1FAE9 1FAF7-1FAF8 1FBCB-1FBEF"},
    {"Z", ""},
};

// What to put between square brackets to match a category, or nothing if the table lacks it.
std::string category_members(std::string_view name) {
  if (std::ranges::count(kCategories, name, &Category::name) == 0) return "";
  std::string members = concat("\\p{", name, '}');
  for (const Category& category : kCategories) {
    if (!category.name.starts_with(name) || category.added.empty()) continue;
    members += "\\x{";
    for (const char digit : category.added) members += digit == ' ' ? "}\\x{" : digit == '-' ? "}-\\x{" : concat(digit);
    members += '}';
  }
  return members;
}

bool is_alphanumeric(char byte) { return (byte >= '0' && byte <= '9') || ((byte | 32) >= 'a' && (byte | 32) <= 'z'); }

// PCRE2's spelling of an escape, or nothing if it has none.
std::string translate_escape(std::string_view escape, bool in_set) {
  const char letter = escape[1];
  if (!is_alphanumeric(letter) || "rntfAz"sv.find(letter) != std::string_view::npos) return std::string(escape);
  if (letter == 'x') return escape.size() > 2 ? std::string(escape) : "";
  if (letter == 'S' && in_set) return R"(\S\x{180E})";
  std::string members;
  if (letter == 's' || letter == 'S') members = R"(\t-\r\x{85}\p{Z})";  // PCRE2's own \s has U+180E too
  if (letter == 'd' || letter == 'D') members = category_members("Nd");
  if ((letter == 'p' || letter == 'P') && escape.size() > 4) {
    members = category_members(escape.substr(3, escape.size() - 4));
  }
  const bool negated = letter < 'a';
  if (members.empty() || (negated && in_set)) return "";
  return in_set ? members : concat(negated ? "[^" : "[", members, ']');
}

// The start of `rest` if the engines read it differently, and otherwise nothing.
std::string_view foreign_syntax(std::string_view rest, bool in_set) {
  if (in_set) return rest.substr(0, rest.starts_with("&&") ? 2 : rest.starts_with('[') ? 1 : 0);
  if (rest.starts_with("}+") || rest.starts_with("}?") || rest.starts_with("{,") || rest.starts_with("(*")) {
    return rest.substr(0, 2);
  }
  for (const std::string_view group : {"(?:", "(?i:", "(?=", "(?!", "(?<=", "(?<!", "(?>"}) {
    if (rest.starts_with(group)) return "";
  }
  return rest.substr(0, rest.starts_with("(?") ? 4 : 0);
}

std::string translate(std::string_view expression, const std::string& where) {
  const auto refuse = [&](std::string_view part) {
    fail(where, quote(part), " in the pattern ", quote(expression), " is not supported");
  };
  std::string result;
  bool in_set = false;
  for (std::string_view rest = expression; !rest.empty();) {
    std::string_view part = rest.substr(0, 1);
    if (part == "\\" && rest.size() > 1) {
      const bool has_braces = "pPx"sv.find(rest[1]) != std::string_view::npos && rest.substr(2).starts_with('{') &&
                              rest.find('}') != std::string_view::npos;
      part = rest.substr(0, has_braces ? rest.find('}') + 1 : 2);
      const std::string escape = translate_escape(part, in_set);
      if (escape.empty()) refuse(part);
      result += escape;
    } else {
      if (const std::string_view foreign = foreign_syntax(rest, in_set); !foreign.empty()) refuse(foreign);
      // A closing bracket that comes first in a set is one of its members.
      if (part == "[") part = rest.substr(0, rest.starts_with("[^]") ? 3 : rest.starts_with("[]") ? 2 : 1);
      in_set = part.starts_with('[') || (in_set && part != "]");
      result += part;
    }
    rest.remove_prefix(part.size());
  }
  return result;
}

std::string error_text(int code) {
  PCRE2_UCHAR text[256] = {};
  pcre2_get_error_message(code, text, sizeof text);
  return reinterpret_cast<const char*>(text);
}

template <class Object>
using Owner = std::unique_ptr<Object, void (*)(Object*)>;

}  // namespace

struct Pattern::Compiled {
  Owner<pcre2_code> code{nullptr, pcre2_code_free};
  Owner<pcre2_match_context> limits{pcre2_match_context_create(nullptr), pcre2_match_context_free};
};

Pattern::Pattern(std::string_view expression, const std::string& where) {
  // In Oniguruma, ^ and $ always match at line ends, and only LF is one.
  const std::string source = "(*LF)" + translate(expression, where);
  const auto compiled = std::make_shared<Compiled>();
  if (!compiled->limits) throw std::bad_alloc();
  int error = 0;
  size_t offset = 0;
  compiled->code.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(source.data()), source.size(),
                                     PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE, &error, &offset, nullptr));
  if (!compiled->code) fail(where, "the pattern ", quote(expression), " is not valid: ", error_text(error));
  pcre2_jit_compile(compiled->code.get(), PCRE2_JIT_COMPLETE);  // where this fails, the interpreter runs
  pcre2_set_match_limit(compiled->limits.get(), kMostSteps);
  compiled_ = compiled;
}

Pattern Pattern::read(const Json& pattern) {
  if (!pattern.has("String")) return {pattern["Regex"].text(), pattern.where()};
  std::string escaped;
  for (const char byte : pattern["String"].text()) {
    if ((byte & 0x80) == 0 && !is_alphanumeric(byte)) escaped += '\\';
    escaped += byte;
  }
  return {escaped, pattern.where()};
}

void Pattern::for_each_match(std::string_view text, const std::function<void(size_t, size_t)>& visit) const {
  const Owner<pcre2_match_data> match(pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  if (!match) throw std::bad_alloc();
  const size_t* bounds = pcre2_get_ovector_pointer(match.get());
  size_t last_end = std::string_view::npos;
  for (size_t from = 0; from <= text.size();) {
    // PCRE2's check of the UTF-8 would read all the rest of the text again for every match.
    const auto search = [&](uint32_t options) {
      return pcre2_match(compiled_->code.get(), reinterpret_cast<PCRE2_SPTR>(text.data()), text.size(), from,
                         options | PCRE2_NO_UTF_CHECK, match.get(), compiled_->limits.get());
    };
    int status = search(0);
    if (status == PCRE2_ERROR_JIT_STACKLIMIT) status = search(PCRE2_NO_JIT);
    if (status == PCRE2_ERROR_NOMATCH) return;
    if (status < 0)
      fail("encode", "the tokenizer's pattern fails on ", quote(text.substr(from)), ": ", error_text(status));
    if (bounds[1] == last_end) {
      // An empty match right after another match does not count.
      for (++from; from < text.size() && is_continuation(text[from]);) ++from;
    } else {
      from = last_end = bounds[1];
      visit(bounds[0], bounds[1]);
    }
  }
}

}  // namespace wick::data::tokenizing
