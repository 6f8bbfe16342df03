// The kinds of pre-tokenizer. Each step runs on the pieces that the one before it leaves.
#include "data/tokenizer/pre_tokenizer.h"

#include <utility>

#include "data/tokenizer/characters.h"
#include "data/tokenizer/pattern.h"
#include "data/tokenizer/stage.h"

namespace wick::data::tokenizing {
namespace {

using Behavior = PreTokenizer::Behavior;
using Found = PreTokenizer::Found;
using Step = PreTokenizer::Step;
using Steps = std::vector<Step>;
using enum PreTokenizer::Behavior;

// GPT-2's words, which ByteLevel implies.
constexpr std::string_view kWords = R"('(?:[stmd]|re|ve|ll)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
// Digits asks Rust, not Oniguruma, and Rust has the numbers of Unicode 17.
constexpr std::string_view kDigit = R"([\p{N}\x{11DE0}-\x{11DE9}\x{16FF4}-\x{16FF6}])";

constexpr Kind<Behavior> kBehaviors[] = {{"Isolated", kIsolated},
                                         {"Removed", kRemoved},
                                         {"Contiguous", kContiguous},
                                         {"MergedWithPrevious", kMergedWithPrevious},
                                         {"MergedWithNext", kMergedWithNext}};

Step at_matches(const Pattern& pattern, Behavior behavior, bool invert = false) {
  return {.find = [pattern](std::string_view text, const Found& found) { pattern.for_each_match(text, found); },
          .behavior = behavior,
          .invert = invert};
}

template <class Test>
Step at_characters(Test test, Behavior behavior) {
  const auto find = [test](std::string_view text, const Found& found) {
    for (size_t next = 0; next < text.size();) {
      const size_t position = next;
      if (test(next_character(text, next))) found(position, next);
    }
  };
  return {.find = find, .behavior = behavior};
}

int read_character(const Json& field) {
  size_t end = 0;
  const int code = field.text().empty() ? -1 : next_character(field.text(), end);
  if (code < 0 || end != field.text().size()) fail(field.where(), quote(field.name()), " must be one character");
  return code;
}

void read_bert(const Json&, Steps& steps) {
  steps.push_back(at_characters(is_white_space, kRemoved));
  steps.push_back(at_characters(is_punctuation, kIsolated));
}

Rewrite add_prefix_space(const Piece& piece) {
  Rewrite result(piece);
  if (!piece.text.starts_with(' ')) result.add(' ', 0);
  result.keep(0, piece.text.size());
  return result;
}

Rewrite spell_bytes(const Piece& piece) {
  Rewrite result(piece);
  for (size_t i = 0; i < piece.text.size(); ++i) result.add(byte_character(piece.text[i]), i);
  return result;
}

void read_byte_level(const Json& step, Steps& steps) {
  if (step["add_prefix_space"].boolean(true)) steps.push_back({.rewrite = add_prefix_space});
  if (step["use_regex"].boolean(true)) steps.push_back(at_matches(Pattern(kWords, step.where()), kIsolated));
  steps.push_back({.rewrite = spell_bytes});
}

void read_delimiter(const Json& step, Steps& steps) {
  const int delimiter = read_character(step["delimiter"]);
  steps.push_back(at_characters([delimiter](int code) { return code == delimiter; }, kRemoved));
}

void read_digits(const Json& step, Steps& steps) {
  const Behavior behavior = step["individual_digits"].boolean(false) ? kIsolated : kContiguous;
  steps.push_back(at_matches(Pattern(kDigit, step.where()), behavior));
}

void read_metaspace(const Json& step, Steps& steps) {
  const int space = read_character(step["replacement"]);
  const PrependScheme scheme = read_prepend_scheme(step);
  steps.push_back(step["split"].boolean(true)
                      ? at_characters([space](int code) { return code == space; }, kMergedWithNext)
                      : Step{});
  steps.back().rewrite = [space, scheme](const Piece& piece) {
    const bool prepends = scheme == PrependScheme::kFirst ? piece.starts_the_text() : scheme == PrependScheme::kAlways;
    return map_characters(piece, [&](int code, size_t position, Rewrite& result) {
      if (code == ' ') code = space;
      if (position == 0 && prepends && code != space) result.add(space, position);
      result.add(code, position);
    });
  };
}

void read_punctuation(const Json& step, Steps& steps) {
  const Json behavior = step["behavior"].value_or("Isolated");
  steps.push_back(at_characters(is_punctuation, find_kind(kBehaviors, behavior, "the behavior")));
}

void read_split(const Json& step, Steps& steps) {
  const Behavior behavior = find_kind(kBehaviors, step["behavior"], "the behavior");
  steps.push_back(at_matches(Pattern::read(step["pattern"]), behavior, step["invert"].boolean(false)));
}

void read_whitespace(const Json& step, Steps& steps) {
  const Pattern words(concat('[', kWordCharacters, "]+|[^", kWordCharacters, R"(\s]+)"), step.where());
  steps.push_back(at_matches(words, kRemoved, true));
}

void read_whitespace_split(const Json&, Steps& steps) { steps.push_back(at_characters(is_white_space, kRemoved)); }

constexpr Kind<void (*)(const Json&, Steps&)> kKinds[] = {
    {"BertPreTokenizer", read_bert}, {"ByteLevel", read_byte_level},  {"CharDelimiterSplit", read_delimiter},
    {"Digits", read_digits},         {"Metaspace", read_metaspace},   {"Punctuation", read_punctuation},
    {"Split", read_split},           {"Whitespace", read_whitespace}, {"WhitespaceSplit", read_whitespace_split},
};

}  // namespace

PreTokenizer::PreTokenizer(const Json& stage, bool model_takes_bytes) {
  bool has_bytes = false;
  bool has_spaces = false;
  for (const Json& step : steps_of(stage, "pretokenizers")) {
    const Json type = step["type"];
    find_kind(kKinds, type, "the pre-tokenizer")(step, steps_);
    const bool is_byte_level = type.text() == "ByteLevel";
    if (is_byte_level && std::exchange(has_bytes, true)) type.refuse_as("for a second time, the pre-tokenizer");
    // Each adds a character to every piece, so with splits between them they would double the text again and again.
    if (type.text() == "Metaspace" && std::exchange(has_spaces, true))
      type.refuse_as("for a second time, the pre-tokenizer");
    gives_bytes_ = is_byte_level && model_takes_bytes;
    marks_the_start_ |= type.text() == "Metaspace" && read_prepend_scheme(step) == PrependScheme::kFirst;
  }
  if (gives_bytes_) steps_.pop_back();
}

void PreTokenizer::run(size_t index, const Piece& piece, const Visit& visit) const {
  if (piece.text.empty()) return;
  if (index == steps_.size()) return visit(piece);
  if (!steps_[index].rewrite) return split(index, piece, visit);
  split(index, steps_[index].rewrite(piece).piece(), visit);
}

void PreTokenizer::split(size_t index, const Piece& piece, const Visit& visit) const {
  const Step& step = steps_[index];
  if (!step.find) return run(index + 1, piece, visit);

  // The text is a row of matches and gaps. Each either joins the piece from `start` to `end`, or begins the next.
  size_t start = 0;
  size_t end = 0;
  bool after_match = false;
  const auto add_span = [&](size_t span_end, bool is_match) {
    const bool joins = (step.behavior == kContiguous && is_match == after_match) ||
                       (step.behavior == kMergedWithPrevious && is_match && !after_match) ||
                       (step.behavior == kMergedWithNext && !is_match && after_match);
    if (!joins) {
      run(index + 1, piece.part(start, end), visit);
      start = step.behavior == kRemoved && is_match ? span_end : end;
    }
    end = span_end;
    after_match = is_match;
  };
  const auto add_match = [&](size_t match_start, size_t match_end) {
    if (match_start != end) add_span(match_start, step.invert);
    add_span(match_end, !step.invert);
  };
  step.find(piece.text, std::cref(add_match));
  if (end != piece.text.size()) add_span(piece.text.size(), step.invert);
  run(index + 1, piece.part(start, end), visit);
}

}  // namespace wick::data::tokenizing
