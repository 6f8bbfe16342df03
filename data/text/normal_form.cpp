// Normalizes with utf8proc's tables. Its one call for the whole job takes quadratic time over a run of marks.
#include "data/text/normal_form.h"

#include <utf8proc.h>

#include <algorithm>
#include <vector>

#include "data/text/unicode.h"
#include "runtime/utf8.h"

namespace wick::data {
namespace {

constexpr int kLongestDecomposition = 18;  // of U+FDFA

struct Range {
  int first;
  int last;
};

// Hugging Face's tables are those of Unicode 9, so it leaves alone the later characters that would move or change.
constexpr Range kLeftAlone[] = {
    {0x7FD, 0x7FD},     {0x898, 0x89F},     {0x8CA, 0x8D3},     {0x9FE, 0x9FE},     {0xC3C, 0xC3C},
    {0xD3B, 0xD3C},     {0xEBA, 0xEBA},     {0x1715, 0x1715},   {0x1ABF, 0x1ACE},   {0x1DF6, 0x1DFA},
    {0x32FF, 0x32FF},   {0xA7F2, 0xA7F4},   {0xA82C, 0xA82C},   {0xAB69, 0xAB69},   {0x10781, 0x10785},
    {0x10787, 0x107B0}, {0x107B2, 0x107BA}, {0x10D24, 0x10D27}, {0x10EAB, 0x10EAC}, {0x10EFD, 0x10EFF},
    {0x10F46, 0x10F50}, {0x10F82, 0x10F85}, {0x11070, 0x11070}, {0x1133B, 0x1133B}, {0x1145E, 0x1145E},
    {0x11839, 0x1183A}, {0x11930, 0x11930}, {0x11938, 0x11938}, {0x1193D, 0x1193E}, {0x11943, 0x11943},
    {0x119E0, 0x119E0}, {0x11A34, 0x11A34}, {0x11A47, 0x11A47}, {0x11A99, 0x11A99}, {0x11D42, 0x11D42},
    {0x11D44, 0x11D45}, {0x11D97, 0x11D97}, {0x11F41, 0x11F42}, {0x16FF0, 0x16FF1}, {0x1E030, 0x1E06D},
    {0x1E08F, 0x1E08F}, {0x1E130, 0x1E136}, {0x1E2AE, 0x1E2AE}, {0x1E2EC, 0x1E2EF}, {0x1E4EC, 0x1E4EF},
    {0x1F16C, 0x1F16C}, {0x1FBF0, 0x1FBF9},
};

// Not a final consonant of Hangul, but utf8proc 2.8 takes it for one and loses it.
constexpr int kHangulFinalBase = 0x11A7;

bool is_left_alone(int code) {
  const Range* range = std::ranges::lower_bound(kLeftAlone, code, {}, &Range::last);
  return code == kHangulFinalBase || (range != std::end(kLeftAlone) && range->first <= code);
}

int combining_class(int32_t code) { return utf8proc_get_property(code)->combining_class; }

// Sorts the marks of decomposed characters, composes them if asked to, and moves them to the end of `text`.
void flush(std::vector<int32_t>& codes, bool compose, std::string& text) {
  for (auto run = codes.begin(); run != codes.end();) {
    const auto end = std::find_if(run, codes.end(), [](int32_t code) { return combining_class(code) == 0; });
    if (end - run > 1) std::ranges::stable_sort(run, end, {}, combining_class);
    run = end == codes.end() ? end : end + 1;
  }
  if (compose) {
    constexpr auto kOptions = static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE);
    codes.resize(utf8proc_normalize_utf32(codes.data(), std::ssize(codes), kOptions));
  }
  for (const int32_t code : codes) append_character(text, code);
  codes.clear();
}

}  // namespace

std::string to_normal_form(std::string_view text, NormalForm form) {
  if (std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; })) return std::string(text);
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_DECOMPOSE | (form.compatibility ? UTF8PROC_COMPAT : 0));
  std::string result;
  result.reserve(text.size());
  std::vector<int32_t> codes;
  while (!text.empty()) {
    const int code = take_code_point(text);
    // Nothing combines with a space or a line end either, and stopping there keeps `codes` short.
    if (code == ' ' || code == '\n' || is_left_alone(code)) {
      flush(codes, form.compose, result);
      append_character(result, code);
    } else {
      int32_t parts[kLongestDecomposition];
      const auto count = utf8proc_decompose_char(code, parts, kLongestDecomposition, options, nullptr);
      codes.insert(codes.end(), parts, parts + count);
    }
  }
  flush(codes, form.compose, result);
  return result;
}

}  // namespace wick::data
