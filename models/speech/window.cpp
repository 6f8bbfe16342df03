// Greedy search over a window, under the rules for suppressed tokens and for timestamps.
#include "models/speech/window.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "runtime/fail.h"
#include "wick/factories.h"
#include "wick/ops.h"

namespace wick::models {
namespace {

constexpr int64_t kShortestLoop = 12;  // tokens in all of its rounds

// The logits of one token.
class Scores {
 public:
  explicit Scores(const Tensor& logits)
      : logits_(logits.to(Device()).to(kFloat32).contiguous().view({-1})),
        values_(logits_.data_ptr<float>(), logits_.numel()) {}

  int64_t size() const { return std::ssize(values_); }
  float operator[](int64_t token) const { return values_[token]; }
  void forbid(int64_t first, int64_t end) {
    if (first < std::min(end, size())) std::fill(&values_[first], values_.data() + std::min(end, size()), -INFINITY);
  }
  void forbid(const std::vector<int64_t>& tokens) {
    for (const int64_t token : tokens) values_[token] = -INFINITY;
  }
  // The likeliest of the tokens before `end`.
  int64_t best(int64_t end) const {
    const float peak = amax(logits_.narrow(0, 0, end)).item<float>();
    if (std::isnan(peak) || peak == INFINITY) fail("transcribe", "the model's scores are not finite");
    return std::find(values_.begin(), values_.end(), peak) - values_.begin();
  }
  // The log of the sum of the exponentials from `first` on.
  double log_sum(int64_t first = 0) const {
    return first < size() ? logsumexp(logits_.narrow(0, first, size() - first), 0).item<double>() : -HUGE_VAL;
  }

 private:
  Tensor logits_;
  std::span<float> values_;
};

// One sequence of the decoder, with its caches.
class Sequence {
 public:
  Sequence(SpeechNetwork& network, const std::vector<Tensor>& encoded, Device device)
      : network_(network), encoded_(encoded), device_(device), caches_(network.depth) {}

  int64_t length() const { return length_; }
  Scores add(const std::vector<int64_t>& tokens) {
    const int64_t count = std::ssize(tokens);
    const Pass pass{Packing({count}), arange(length_, length_ + count), {&caches_}};
    length_ += count;
    const Tensor logits = network_.decode(tensor(tokens).to(device_), pass, encoded_);
    if (logits.numel() != network_.vocab_size) fail("SpeechNetwork", "decode() gave the logits ", logits.sizes());
    return Scores(logits);
  }

 private:
  SpeechNetwork& network_;
  const std::vector<Tensor>& encoded_;
  Device device_;
  std::vector<nn::KeyValueCache> caches_;
  int64_t length_ = 0;
};

// A segment is a timestamp, text, and a later timestamp. The next starts no earlier than that.
void keep_timestamps_in_order(Scores& scores, const std::vector<int64_t>& tokens, const SpeechSettings& settings) {
  const int64_t zero = settings.first_timestamp();
  const auto is_time = [zero](int64_t token) { return token >= zero; };
  scores.forbid(settings.no_timestamps, zero);
  if (tokens.empty()) {
    scores.forbid(0, zero);
    if (settings.latest_first_timestamp) scores.forbid(zero + *settings.latest_first_timestamp + 1, scores.size());
    return;
  }
  const bool follows_text = tokens.size() > 1 && !is_time(tokens[tokens.size() - 2]);
  const bool has_closed = is_time(tokens.back()) && follows_text;
  if (has_closed) scores.forbid(0, settings.end);
  if (is_time(tokens.back()) && !follows_text) scores.forbid(zero, scores.size());
  const auto latest = std::find_if(tokens.rbegin(), tokens.rend(), is_time);
  if (latest != tokens.rend()) scores.forbid(zero, *latest + (has_closed ? 0 : 1));
  // Neighbouring times split their probability, so together they stand against the best word.
  if (scores.log_sum(zero) > scores[scores.best(zero)]) scores.forbid(0, zero);
}

}  // namespace

HeardWindow hear_window(SpeechNetwork& network, const SpeechSettings& settings, const Tensor& features,
                        SpeechPrompt& prompt, bool timestamps) {
  const std::vector<Tensor> encoded = network.encode(features);
  HeardWindow heard;

  // What would follow the start token alone tells the language, and whether anyone speaks.
  const Scores opening = Sequence(network, encoded, features.device()).add({settings.start});
  if (settings.no_speech) heard.no_speech = std::exp(opening[*settings.no_speech] - opening.log_sum());
  if (prompt.language_slot) {
    const auto likeliest =
        std::max_element(settings.languages.begin(), settings.languages.end(),
                         [&](const auto& a, const auto& b) { return opening[a.second] < opening[b.second]; });
    prompt.language = likeliest->first;
    prompt.tokens[*std::exchange(prompt.language_slot, std::nullopt)] = likeliest->second;
  }

  Sequence sequence(network, encoded, features.device());
  std::vector<int64_t> unread = prompt.tokens;
  if (!timestamps) unread.push_back(settings.no_timestamps);
  int64_t steps = 0;
  while (!heard.is_whole && sequence.length() + std::ssize(unread) < network.context) {
    Scores scores = sequence.add(unread);
    scores.forbid(settings.suppressed);
    if (steps++ == 0) scores.forbid(settings.suppressed_at_first);
    if (timestamps) keep_timestamps_in_order(scores, heard.tokens, settings);
    const int64_t token = scores.best(scores.size());
    if (scores[token] == -INFINITY) fail("transcribe", "the model's settings leave it no token to write");
    heard.log_probability += scores[token] - scores.log_sum();
    heard.is_whole = token == settings.end;
    if (!heard.is_whole) heard.tokens.push_back(token);
    unread = {token};
  }
  heard.log_probability /= static_cast<double>(steps);
  return heard;
}

bool cut_repeats(std::vector<int64_t>& tokens, int64_t first_timestamp) {
  std::vector<size_t> words;  // their places, since the times between them differ from one round to the next
  for (size_t i = 0; i < tokens.size(); ++i) {
    if (tokens[i] < first_timestamp) words.push_back(i);
  }
  const int64_t count = std::ssize(words);
  int64_t kept = count;
  for (int64_t period = 1; 3 * period <= count; ++period) {
    int64_t first = count;  // from here on, each word is the one a period before it
    while (first > period && tokens[words[first - 1]] == tokens[words[first - 1 - period]]) --first;
    if (count - first >= std::max(2 * period, kShortestLoop - period)) kept = std::min(kept, first);
  }
  if (kept == count) return false;
  tokens.resize(words[kept]);
  return true;
}

}  // namespace wick::models
