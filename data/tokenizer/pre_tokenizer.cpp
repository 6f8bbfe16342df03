// Runs the Split, Digits and ByteLevel steps of a tokenizer, each on the pieces that the one before it leaves.
#include "data/tokenizer/pre_tokenizer.h"

#include <algorithm>

#include "runtime/fail.h"

namespace wick::data {
namespace {

// GPT-2's words, which ByteLevel implies.
constexpr std::string_view kWords = R"('(?:[stmd]|re|ve|ll)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
// Digits asks Rust, not Oniguruma, and Rust has the numbers of Unicode 17.
constexpr std::string_view kDigit = R"([\p{N}\x{11DE0}-\x{11DE9}\x{16FF4}-\x{16FF6}])";
// In the order of the enum.
constexpr std::string_view kBehaviors[] = {"Isolated", "Removed", "Contiguous", "MergedWithPrevious", "MergedWithNext"};

}  // namespace

PreTokenizer::PreTokenizer(const std::vector<Json>& steps, const std::string& where,
                           std::optional<bool> add_prefix_space) {
  bool has_bytes = false;
  for (const Json& step : steps) {
    steps_.push_back(read_step(step));
    if (has_bytes) step["type"].refuse_as("after ByteLevel, the pre-tokenizer");
    has_bytes = step["type"].text() == "ByteLevel";
  }
  if (!has_bytes) fail(where, "a tokenizer without the ByteLevel pre-tokenizer is not supported");
  if (add_prefix_space) steps_.back().add_prefix_space = *add_prefix_space;
}

PreTokenizer::Step PreTokenizer::read_step(const Json& json) {
  const std::string_view type = json["type"].text();
  if (type == "ByteLevel") {
    Step step{.add_prefix_space = json["add_prefix_space"].boolean(true)};
    if (json["use_regex"].boolean(true)) step.pattern = Pattern(kWords, json.where());
    return step;
  }
  if (type == "Digits") {
    return {.pattern = Pattern(kDigit, json.where()),
            .behavior = json["individual_digits"].boolean(false) ? Behavior::kIsolated : Behavior::kContiguous};
  }
  if (type != "Split") json["type"].refuse_as("the pre-tokenizer", "wick has ByteLevel, Digits and Split");
  const auto* behavior = std::ranges::find(kBehaviors, json["behavior"].text());
  if (behavior == std::end(kBehaviors)) json["behavior"].refuse_as("the Split behavior");
  const Json literal = json["pattern"]["String"];
  return {.pattern = literal.is_null() ? Pattern(json["pattern"]["Regex"].text(), json.where())
                                       : Pattern::literal(literal.text(), json.where()),
          .behavior = static_cast<Behavior>(behavior - kBehaviors),
          .invert = json["invert"].boolean(false)};
}

void PreTokenizer::run(size_t index, std::string_view text, const Visit& visit) const {
  if (text.empty()) return;
  if (index == steps_.size()) return visit(text);
  const Step& step = steps_[index];
  std::string spaced;
  if (step.add_prefix_space && !text.starts_with(' ')) text = spaced = concat(' ', text);
  if (!step.pattern) return run(index + 1, text, visit);

  // The text is a row of matches and gaps. Each either joins the piece from `start` to `end`, or begins the next.
  size_t start = 0;
  size_t end = 0;
  bool after_match = false;
  const auto add_span = [&](size_t span_end, bool is_match) {
    const bool joins = (step.behavior == Behavior::kContiguous && is_match == after_match) ||
                       (step.behavior == Behavior::kMergedWithPrevious && is_match && !after_match) ||
                       (step.behavior == Behavior::kMergedWithNext && !is_match && after_match);
    if (!joins) {
      run(index + 1, text.substr(start, end - start), visit);
      start = step.behavior == Behavior::kRemoved && is_match ? span_end : end;
    }
    end = span_end;
    after_match = is_match;
  };
  step.pattern->for_each_match(text, [&](size_t match_start, size_t match_end) {
    if (match_start != end) add_span(match_start, step.invert);
    add_span(match_end, !step.invert);
  });
  if (end != text.size()) add_span(text.size(), step.invert);
  run(index + 1, text.substr(start), visit);
}

}  // namespace wick::data
