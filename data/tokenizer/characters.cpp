// Takes utf8proc's tables, which are of Unicode 15, and corrects them where Hugging Face's are older or newer.
#include "data/tokenizer/characters.h"

#include <utf8proc.h>

#include <array>

namespace wick::data::tokenizing {
namespace {

constexpr int kLongestDecomposition = 18;  // of U+FDFA

struct Range {
  int first;
  int last;
};

bool contains(std::span<const Range> ranges, int code) {
  const auto range = std::ranges::lower_bound(ranges, code, {}, &Range::last);
  return range != ranges.end() && range->first <= code;
}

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

// The characters of a class that lie in these ranges are later than Hugging Face's table of that class.
constexpr Range kLaterFormats[] = {{0x890, 0x8E2}, {0x110CD, 0x110CD}, {0x13430, 0x1343F}};
constexpr Range kLaterPunctuation[] = {
    {0x61D, 0x61D},     {0x9FD, 0xA76},     {0xC77, 0xC84},     {0x1B7D, 0x1B7E},
    {0x2E43, 0x2E5D},   {0x10EAD, 0x10F89}, {0x1144B, 0x1145D}, {0x11660, 0x116B9},
    {0x1183B, 0x11FFF}, {0x12FF1, 0x12FF2}, {0x16E97, 0x16FE2}, {0x1E95E, 0x1E95F},
};
constexpr Range kLaterMarks[] = {
    {0x7FD, 0x7FD},     {0x898, 0x8D3},     {0x9FE, 0x9FE},     {0xAFA, 0xAFF},     {0xB55, 0xB55},
    {0xC04, 0xC3C},     {0xCF3, 0xD00},     {0xD3B, 0xD3C},     {0xD81, 0xD81},     {0xEBA, 0xEBA},
    {0xECE, 0xECE},     {0x1715, 0x1715},   {0x180F, 0x180F},   {0x1ABF, 0x1ACE},   {0x1CF7, 0x1CF7},
    {0x1DF6, 0x1DFA},   {0xA82C, 0xA82C},   {0xA8FF, 0xA8FF},   {0x10D24, 0x10F85}, {0x11070, 0x11074},
    {0x110C2, 0x110C2}, {0x11145, 0x11146}, {0x111C9, 0x111C9}, {0x111CE, 0x111CF}, {0x11241, 0x11241},
    {0x1133B, 0x1133B}, {0x1145E, 0x1145E}, {0x1182C, 0x11A99}, {0x11D31, 0x13455}, {0x16F4F, 0x16F4F},
    {0x16F7F, 0x16F87}, {0x16FE4, 0x16FF1}, {0x1CF00, 0x1CF46}, {0x1E08F, 0x1E4EF},
};
// Beyond those, since the table of nonspacing marks is older still.
constexpr Range kLaterNonspacingMarks[] = {
    {0x8D4, 0x8E1},     {0x1885, 0x1886},   {0x1DFB, 0x1DFB},   {0xA8C5, 0xA8C5},   {0xA9BD, 0xA9BD},
    {0x1123E, 0x1123E}, {0x11438, 0x11446}, {0x11C30, 0x11CB6}, {0x1E000, 0x1E02A}, {0x1E944, 0x1E94A},
};

// The capitals of Unicode 16 and 17, with the lower case of the first in each range.
constexpr std::pair<Range, int> kLaterCapitals[] = {
    {{0x1C89, 0x1C89}, 0x1C8A},    {{0xA7CB, 0xA7CB}, 0x264},  {{0xA7CC, 0xA7CC}, 0xA7CD},
    {{0xA7CE, 0xA7CE}, 0xA7CF},    {{0xA7D2, 0xA7D2}, 0xA7D3}, {{0xA7D4, 0xA7D4}, 0xA7D5},
    {{0xA7DA, 0xA7DA}, 0xA7DB},    {{0xA7DC, 0xA7DC}, 0x19B},  {{0x10D50, 0x10D65}, 0x10D70},
    {{0x16EA0, 0x16EB8}, 0x16EBB},
};

// The visible characters of Latin-1 spell themselves, and the other 68 bytes take the characters from U+0100 on.
struct Alphabet {
  std::array<int16_t, 256> character_of{};
  std::array<int16_t, 256 + 68> byte_of{};  // or -1
};

constexpr Alphabet kAlphabet = [] {
  Alphabet alphabet;
  alphabet.byte_of.fill(-1);
  int16_t spare = 256;
  for (int16_t byte = 0; byte < 256; ++byte) {
    const bool is_visible = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    alphabet.character_of[byte] = is_visible ? byte : spare++;
    alphabet.byte_of[alphabet.character_of[byte]] = byte;
  }
  return alphabet;
}();

bool has_category(int code, utf8proc_category_t first, utf8proc_category_t last) {
  const utf8proc_category_t category = utf8proc_category(code);
  return category >= first && category <= last;
}

int combining_class(int32_t code) { return utf8proc_get_property(code)->combining_class; }

// Decomposed characters that may still move or combine. utf8proc's one call for the whole job loses their positions,
// and takes quadratic time over a run of marks.
struct Decomposed {
  void sort_marks() {
    for (auto run = codes.begin(); run != codes.end();) {
      const auto end = std::find_if(run, codes.end(), [](int32_t code) { return combining_class(code) == 0; });
      if (end - run > 1) std::ranges::stable_sort(run, end, {}, combining_class);
      run = end == codes.end() ? end : end + 1;
    }
  }

  // A character joins the last starter, unless one between them has a class as high as its own.
  void compose() {
    constexpr auto kOptions = static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE);
    size_t count = 0;
    size_t starter = 0;
    for (size_t i = 0; i < codes.size(); ++i) {
      const int own_class = combining_class(codes[i]);
      int32_t pair[] = {codes[starter], codes[i]};
      const bool reaches = count == starter + 1 || (count > 0 && combining_class(codes[count - 1]) < own_class);
      if (reaches && utf8proc_normalize_utf32(pair, 2, kOptions) == 1) {
        codes[starter] = pair[0];
        continue;
      }
      if (own_class == 0) starter = count;
      positions[count] = positions[i];
      codes[count++] = codes[i];
    }
    codes.resize(count);
  }

  void move_to(Rewrite& result, NormalForm form) {
    if (codes.size() > 1) sort_marks();
    if (codes.size() > 1 && form.compose) compose();
    for (size_t i = 0; i < codes.size(); ++i) result.add(codes[i], positions[i]);
    codes.clear();
    positions.clear();
  }

  std::vector<int32_t> codes;
  std::vector<size_t> positions;  // which stay in order when marks are sorted
};

}  // namespace

bool is_white_space(int code) {
  if (code < 0x80) return code == ' ' || (code >= '\t' && code <= '\r');
  return code == 0x85 || has_category(code, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_ZP);
}

bool is_punctuation(int code) {
  if (code < 0x80)
    return code > ' ' && code < 0x7F && (code < '0' || code > '9') && ((code | 32) < 'a' || (code | 32) > 'z');
  if (code == 0x166D || code == 0x111C9) return true;  // as they once were
  return has_category(code, UTF8PROC_CATEGORY_PC, UTF8PROC_CATEGORY_PO) && !contains(kLaterPunctuation, code);
}

bool is_control(int code) {
  if (code < 0x80) return code < ' ' || code == 0x7F;
  return has_category(code, UTF8PROC_CATEGORY_CC, UTF8PROC_CATEGORY_CO) && !contains(kLaterFormats, code);
}

bool is_mark(int code) {
  if (code == 0x1CF2 || code == 0x1CF3) return true;  // as they once were
  return has_category(code, UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_ME) && !contains(kLaterMarks, code);
}

bool is_nonspacing_mark(int code) {
  if (code < 0x300) return false;
  if (code == 0x1734) return true;  // as it once was
  return utf8proc_category(code) == UTF8PROC_CATEGORY_MN && is_mark(code) && !contains(kLaterNonspacingMarks, code);
}

void add_lower_case(int code, size_t position, Rewrite& result) {
  if (code < 0x80) return result.add(code >= 'A' && code <= 'Z' ? code | 32 : code, position);
  if (code == 0x130) return result.add("i\u0307", position);  // İ keeps its dot
  for (const auto& [range, lower] : kLaterCapitals) {
    if (code >= range.first && code <= range.last) return result.add(lower + code - range.first, position);
  }
  result.add(utf8proc_tolower(code), position);
}

Rewrite to_normal_form(const Piece& piece, NormalForm form) {
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_DECOMPOSE | (form.compatibility ? UTF8PROC_COMPAT : 0));
  const std::string_view text = piece.text;
  Rewrite result(piece);
  Decomposed waiting;
  for (size_t next = 0; next < text.size();) {
    const size_t position = next;
    const int code = next_character(text, next);
    if (code < 0x80) {
      // ASCII joins nothing before it, and only the last of a run can take a mark.
      waiting.move_to(result, form);
      while (next < text.size() && static_cast<unsigned char>(text[next]) < 0x80) ++next;
      result.keep(position, next - 1);
      waiting.codes.push_back(text[next - 1]);
      waiting.positions.push_back(next - 1);
    } else if (code == kHangulFinalBase || contains(kLeftAlone, code)) {
      waiting.move_to(result, form);
      result.keep(position, next);
    } else {
      int32_t parts[kLongestDecomposition];
      const auto count = utf8proc_decompose_char(code, parts, kLongestDecomposition, options, nullptr);
      waiting.codes.insert(waiting.codes.end(), parts, parts + count);
      waiting.positions.resize(waiting.codes.size(), position);
    }
  }
  waiting.move_to(result, form);
  return result;
}

int byte_character(unsigned char byte) { return kAlphabet.character_of[byte]; }

void append_token_bytes(std::string& bytes, std::string_view spelling) {
  const size_t start = bytes.size();
  for (std::string_view rest = spelling; !rest.empty();) {
    const auto code = static_cast<size_t>(take_code_point(rest));
    if (code >= kAlphabet.byte_of.size() || kAlphabet.byte_of[code] < 0) {
      bytes.resize(start);
      bytes += spelling;
      return;
    }
    bytes += static_cast<char>(kAlphabet.byte_of[code]);
  }
}

}  // namespace wick::data::tokenizing
