// Finds the spans that a form shares with its lemma, and turns forms into scripts and back.
#include "models/inflection/edit_script.h"

#include <algorithm>

#include "runtime/fail.h"

namespace wick::models {
namespace {

constexpr int64_t kShortestSpan = 2;
// Endings often share two letters by chance, as in "sagen" and "sagten". They are easier to learn when written out.
constexpr int64_t kShortestEnding = 3;

// Whether it follows all the others on both sides.
bool is_ending(const SharedSpan& span, const std::vector<SharedSpan>& others) {
  return !others.empty() && std::ranges::all_of(others, [&](const SharedSpan& other) {
    return other.in_source < span.in_source && other.in_target < span.in_target;
  });
}

// If every UNK of the source has been copied, the last one is copied again.
void find_lone_unknowns(EditScripts::Ids source, Hypothesis& written) {
  for (size_t i = 0; i < written.tokens.size(); ++i) {
    if (written.tokens[i] != data::kUnk || written.copied_from[i] >= 0) continue;
    int64_t found = -1;
    for (int64_t j = 0; j < std::ssize(source); ++j) {
      if (source[j] != data::kUnk) continue;
      found = j;
      if (std::ranges::count(written.copied_from, j) == 0) break;
    }
    written.copied_from[i] = found;
  }
}

}  // namespace

void EditScripts::check(Ids target) const {
  for (const int64_t id : target) {
    if (id < 0 || is_pointer(id)) fail("TagTransformer", "the target id ", id, " is not in the vocabulary");
  }
}

std::vector<SharedSpan> EditScripts::spans(Ids source, Ids target) const {
  // What is taken gets an id that matches nothing.
  std::vector<int64_t> from(source.begin(), source.end());
  std::vector<int64_t> to(target.begin(), target.end());
  std::vector<SharedSpan> found;
  for (;;) {
    SharedSpan best = {0, 0, 0};
    for (int64_t t = 0; t < std::ssize(to); ++t) {
      for (int64_t s = 0; s < std::ssize(from); ++s) {
        const int64_t most = std::min(std::ssize(from) - s, std::ssize(to) - t);
        SharedSpan span = {s, t, 0};
        while (span.length < most && from[s + span.length] == to[t + span.length] && is_character(to[t + span.length]))
          ++span.length;
        if (span.length > best.length && span.length >= (is_ending(span, found) ? kShortestEnding : kShortestSpan))
          best = span;
      }
    }
    if (best.length == 0) break;
    std::fill_n(from.begin() + best.in_source, best.length, data::kPad);
    std::fill_n(to.begin() + best.in_target, best.length, data::kPad);
    found.push_back(best);
  }
  std::ranges::sort(found, {}, &SharedSpan::in_target);
  return found;
}

std::vector<int64_t> EditScripts::script(Ids source, Ids target) const {
  std::vector<int64_t> steps;
  int64_t written = 0;
  for (const SharedSpan& span : spans(source, target)) {
    steps.insert(steps.end(), target.begin() + written, target.begin() + span.in_target);
    steps.push_back(vocabulary_ + span.in_source);
    steps.push_back(vocabulary_ + span.in_source + span.length - 1);
    written = span.in_target + span.length;
  }
  steps.insert(steps.end(), target.begin() + written, target.end());
  return steps;
}

Hypothesis EditScripts::apply(Ids source, const Hypothesis& decoded, int64_t max_length) const {
  Hypothesis result = {.log_probability = decoded.log_probability};
  const std::vector<int64_t>& steps = decoded.tokens;
  for (size_t i = 0; i < steps.size(); ++i) {
    if (!is_pointer(steps[i])) {
      result.tokens.push_back(steps[i]);
      result.copied_from.push_back(-1);
      continue;
    }
    const int64_t first = position(steps[i]);
    const int64_t last = ++i < steps.size() ? position(steps[i]) : first;  // the limit may have come between the two
    for (int64_t j = first; j <= last; ++j) {
      result.tokens.push_back(source[j]);
      result.copied_from.push_back(j);
    }
  }
  find_lone_unknowns(source, result);
  result.finished = decoded.finished && std::ssize(result.tokens) < max_length;
  result.tokens.resize(std::min(std::ssize(result.tokens), max_length));
  result.copied_from.resize(result.tokens.size());
  return result;
}

}  // namespace wick::models
