// Guesses a sequence's next tokens from what followed the same n-gram earlier in it (prompt lookup).
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace wick::models {

// It keeps accounts in steps of the model, and never by the clock. Each new token brings in a small allowance, a guess
// costs a share of a step, and a right one saves a whole step. Nothing is guessed on credit.
class Guesser {
 public:
  Guesser();

  // Looks the end of the tokens up. If they are one more than last time, it learns whether that lookup was right.
  void follow(std::span<const int64_t> tokens);
  // Those of the next tokens that are worth their cost, but at most so many. The tokens are those of follow().
  std::vector<int64_t> guess(std::span<const int64_t> tokens, int64_t most);
  // Follows each step that a guess has saved.
  void reward();

 private:
  static constexpr int64_t kLongestNgram = 32;

  double& chance(int64_t ngram);

  std::array<double, 6> chances_{};  // that a lookup is right, for n-grams of 1, 2 to 3, 4 to 7 and so on
  double balance_ = 0;
  int64_t followed_ = 0;
  int64_t ngram_ = 0;   // the longest that ends the tokens and also came earlier
  int64_t source_ = 0;  // the place after the latest of those
};

}  // namespace wick::models
