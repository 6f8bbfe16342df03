// Beam search. A hypothesis scores its total log-probability, which can only fall as it grows.
#include "models/inflection/beam_search.h"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace wick::models {

BeamSearch::BeamSearch(int64_t items, int64_t beam_size, int64_t start_token, int64_t end_token)
    : beam_size_(beam_size),
      start_token_(start_token),
      end_token_(end_token),
      best_(items, Hypothesis{.log_probability = -HUGE_VAL}) {
  for (int64_t item = 0; item < items; ++item) beams_.push_back({.item = item, .parent = item});
}

std::vector<int64_t> BeamSearch::last_tokens() const {
  std::vector<int64_t> tokens;
  tokens.reserve(beams_.size());
  for (const Beam& beam : beams_) {
    tokens.push_back(beam.hypothesis.tokens.empty() ? start_token_ : beam.hypothesis.tokens.back());
  }
  return tokens;
}

std::vector<int64_t> BeamSearch::parents() const {
  std::vector<int64_t> indices;
  indices.reserve(beams_.size());
  for (const Beam& beam : beams_) indices.push_back(beam.parent);
  return indices;
}

std::vector<int64_t> BeamSearch::beams_per_item() const {
  std::vector<int64_t> counts(best_.size());
  for (const Beam& beam : beams_) ++counts[beam.item];
  return counts;
}

void BeamSearch::advance(std::span<const float> log_probabilities) {
  std::vector<Beam> next;
  for (size_t first = 0, last = 0; first < beams_.size(); first = last) {
    while (last < beams_.size() && beams_[last].item == beams_[first].item) ++last;
    extend_item(first, last, log_probabilities, next);
  }
  beams_ = std::move(next);
}

void BeamSearch::extend_item(size_t first, size_t last, std::span<const float> log_probabilities,
                             std::vector<Beam>& next) {
  const size_t vocabulary = log_probabilities.size() / beams_.size();
  const int64_t item = beams_[first].item;
  Hypothesis& best = best_[item];

  std::vector<std::tuple<double, size_t, size_t>> candidates;  // minus the score, beam and token: the best sorts first
  for (size_t beam = first; beam < last; ++beam) {
    for (size_t token = 0; token < vocabulary; ++token) {
      const double score = beams_[beam].hypothesis.log_probability + log_probabilities[beam * vocabulary + token];
      if (score > best.log_probability) candidates.emplace_back(-score, beam, token);
    }
  }
  const int64_t kept = std::min(beam_size_, static_cast<int64_t>(candidates.size()));
  std::partial_sort(candidates.begin(), candidates.begin() + kept, candidates.end());

  for (const auto& [cost, beam, token] : std::span(candidates).first(kept)) {
    Hypothesis extended{beams_[beam].hypothesis.tokens, -cost, static_cast<int64_t>(token) == end_token_};
    if (extended.finished) {
      best = std::move(extended);
      return;  // the rest score lower already
    }
    extended.tokens.push_back(static_cast<int64_t>(token));
    next.push_back({item, static_cast<int64_t>(beam), std::move(extended)});
  }
}

std::vector<Hypothesis> BeamSearch::results() const {
  std::vector<Hypothesis> results = best_;
  for (const Beam& beam : beams_) {
    Hypothesis& result = results[beam.item];
    if (!result.finished && beam.hypothesis.log_probability > result.log_probability) result = beam.hypothesis;
  }
  return results;
}

}  // namespace wick::models
