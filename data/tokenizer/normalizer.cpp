// The kinds of normalizer.
#include "data/tokenizer/normalizer.h"

#include "data/tokenizer/characters.h"
#include "data/tokenizer/charsmap.h"
#include "data/tokenizer/pattern.h"
#include "data/tokenizer/stage.h"

namespace wick::data::tokenizing {
namespace {

using Steps = std::vector<Normalizer::Step>;

template <class Map>
void add_map(Steps& steps, Map map) {
  steps.emplace_back([map](const Piece& piece) { return map_characters(piece, map); });
}

template <bool kCompose, bool kCompatibility>
void read_normal_form(const Json&, Steps& steps) {
  steps.emplace_back([](const Piece& piece) { return to_normal_form(piece, {kCompose, kCompatibility}); });
}

void read_lowercase(const Json&, Steps& steps) { add_map(steps, add_lower_case); }

void read_strip_accents(const Json&, Steps& steps) {
  add_map(steps, [](int code, size_t position, Rewrite& result) {
    if (!is_mark(code)) result.add(code, position);
  });
}

// The ideographs that Hugging Face's BERT sets apart.
bool is_chinese(int code) {
  const auto in = [code](int first, int last) { return code >= first && code <= last; };
  return code >= 0x3400 && (in(0x3400, 0x4DBF) || in(0x4E00, 0x9FFF) || in(0xF900, 0xFAFF) || in(0x20000, 0x2A6DF) ||
                            in(0x2A700, 0x2B81F) || in(0x2B920, 0x2CEAF) || in(0x2F800, 0x2FA1F));
}

void read_bert(const Json& step, Steps& steps) {
  const bool cleans = step["clean_text"].boolean(true);
  const bool parts_chinese = step["handle_chinese_chars"].boolean(true);
  const bool lowers = step["lowercase"].boolean(true);
  const bool strips = step["strip_accents"].boolean(lowers);
  add_map(steps, [=](int code, size_t position, Rewrite& result) {
    if (cleans && (code == 0xFFFD || (is_control(code) && code != '\t' && code != '\n' && code != '\r'))) return;
    const bool stands_apart = parts_chinese && is_chinese(code);
    if (stands_apart) result.add(' ', position);
    result.add(cleans && is_white_space(code) ? ' ' : code, position);
    if (stands_apart) result.add(' ', position);
  });
  if (strips) read_normal_form<false, false>(step, steps);
  if (!strips && !lowers) return;
  add_map(steps, [=](int code, size_t position, Rewrite& result) {
    if (strips && is_nonspacing_mark(code)) return;
    lowers ? add_lower_case(code, position, result) : result.add(code, position);
  });
}

// SentencePiece's cleaning for machine translation.
void read_nmt(const Json&, Steps& steps) {
  add_map(steps, [](int code, size_t position, Rewrite& result) {
    constexpr std::u32string_view kSpaces =
        U"\t\n\f\r\u1680\u200B\u200C\u200D\x200E\x200F\u2028\u2029\u2581\uFEFF\uFFFD";
    if (kSpaces.find(static_cast<char32_t>(code)) != std::u32string_view::npos) return result.add(' ', position);
    if (code == 0 || (code >= ' ' && code != 0x7F && code != 0x8F && code != 0x9F)) result.add(code, position);
  });
}

void read_precompiled(const Json& step, Steps& steps) {
  if (const Json map = step["precompiled_charsmap"]; !map.is_empty()) steps.emplace_back(Charsmap(map));
}

void read_prepend(const Json& step, Steps& steps) {
  steps.emplace_back([prefix = read_insertion(step["prepend"])](const Piece& piece) {
    Rewrite result(piece);
    result.add(prefix, 0);
    result.keep(0, piece.text.size());
    return result;
  });
}

void read_replace(const Json& step, Steps& steps) {
  steps.emplace_back(
      [pattern = Pattern::read(step["pattern"]), content = read_insertion(step["content"])](const Piece& piece) {
        Rewrite result(piece);
        size_t done = 0;
        pattern.for_each_match(piece.text, [&](size_t begin, size_t end) {
          result.keep(done, begin);
          result.add(content, std::max<size_t>(end, 1) - 1);
          done = end;
        });
        result.keep(done, piece.text.size());
        return result;
      });
}

void read_strip(const Json& step, Steps& steps) {
  steps.emplace_back([left = step["strip_left"].boolean(), right = step["strip_right"].boolean()](const Piece& piece) {
    size_t begin = piece.text.size();
    size_t end = 0;
    for (size_t next = 0; next < piece.text.size();) {
      const size_t position = next;
      if (is_white_space(next_character(piece.text, next))) continue;
      begin = std::min(begin, position);
      end = next;
    }
    if (!left) begin = 0;
    if (!right) end = piece.text.size();
    Rewrite result(piece);
    if (begin < end) result.keep(begin, end);
    return result;
  });
}

constexpr Kind<void (*)(const Json&, Steps&)> kKinds[] = {
    {"BertNormalizer", read_bert},
    {"Lowercase", read_lowercase},
    {"NFC", read_normal_form<true, false>},
    {"NFD", read_normal_form<false, false>},
    {"NFKC", read_normal_form<true, true>},
    {"NFKD", read_normal_form<false, true>},
    {"Nmt", read_nmt},
    {"Precompiled", read_precompiled},
    {"Prepend", read_prepend},
    {"Replace", read_replace},
    {"Strip", read_strip},
    {"StripAccents", read_strip_accents},
};

}  // namespace

Normalizer::Normalizer(const Json& stage) {
  for (const Json& step : steps_of(stage, "normalizers"))
    find_kind(kKinds, step["type"], "the normalizer")(step, steps_);
}

Piece Normalizer::run(const Piece& piece, std::optional<Rewrite>& storage) const {
  Piece result = piece;
  for (const Step& step : steps_) {
    if (result.text.empty()) break;
    storage = step(result);
    result = storage->piece();
    check_growth("encode", piece.text.size(), result.text.size());
  }
  return result;
}

}  // namespace wick::data::tokenizing
