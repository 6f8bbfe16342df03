// Finds n-grams, and decides how far they are to be trusted.
#include "models/language/guesser.h"

#include <algorithm>
#include <bit>

namespace wick::models {
namespace {

constexpr double kCost = 0.5;        // of one more token in a pass, at its dearest
constexpr double kAllowance = 0.02;  // and so the most that guessing can lose
constexpr double kMostBalance = 8;   // or an early gain would pay for a long run of losses
constexpr double kLearningRate = 0.125;

}  // namespace

Guesser::Guesser() : chances_{0.1, 0.3, 0.6, 0.8, 0.9, 0.95} {}

double& Guesser::chance(int64_t ngram) {
  return chances_.at(std::bit_width(static_cast<uint64_t>(std::min(ngram, kLongestNgram))) - 1);
}

void Guesser::follow(std::span<const int64_t> tokens) {
  const int64_t size = std::ssize(tokens);
  if (size == followed_) return;
  if (size == followed_ + 1) {
    if (ngram_ > 0) chance(ngram_) += kLearningRate * ((tokens.back() == tokens[source_] ? 1 : 0) - chance(ngram_));
    balance_ = std::min(balance_ + kAllowance, kMostBalance);
  }
  followed_ = size;
  ngram_ = 0;
  for (int64_t end = size - 1; end > ngram_ && ngram_ < kLongestNgram; --end) {
    int64_t length = 0;
    while (length < std::min(end, kLongestNgram) && tokens[end - 1 - length] == tokens[size - 1 - length]) ++length;
    if (length <= ngram_) continue;
    ngram_ = length;
    source_ = end;
  }
}

std::vector<int64_t> Guesser::guess(std::span<const int64_t> tokens, int64_t most) {
  std::vector<int64_t> guesses;
  double all_right = 1;
  for (int64_t i = 0; ngram_ > 0 && i < most && balance_ >= kCost; ++i) {
    all_right *= chance(ngram_ + i);
    if (all_right <= kCost) break;
    // A text that has come round to its source repeats.
    guesses.push_back(tokens[source_ + i % (std::ssize(tokens) - source_)]);
    balance_ -= kCost;
  }
  return guesses;
}

void Guesser::reward() { balance_ += 1; }

}  // namespace wick::models
