// Counter-based random numbers: a draw depends on the seed and its position alone, never on threads or devices.
#pragma once

#include <atomic>
#include <cstdint>
#include <vector>

namespace wick {

/// A stream of random numbers. A random op takes one draw as the key of all its elements.
class Generator {
 public:
  /// All that is needed to repeat the draws that follow.
  struct State {
    uint64_t seed = 0;     ///< Chooses the stream.
    uint64_t counter = 0;  ///< The number of draws so far.
    friend bool operator==(const State&, const State&) = default;
  };

  /// Starts at the first draw of `seed`.
  constexpr explicit Generator(uint64_t seed = 0) : seed_(seed) {}

  /// Restarts the stream of `seed`.
  void manual_seed(uint64_t seed) {
    set_state({.seed = seed});
    streams_ = 0;
  }
  /// Where the stream stands.
  State state() const { return {seed_, counter_}; }
  /// Goes there again, so that the same draws follow.
  void set_state(const State& state);

  /// The next 64 random bits. Several threads may call it at once.
  uint64_t next();
  /// The numbers 0 to count - 1 in random order. It takes one draw.
  std::vector<int64_t> permutation(int64_t count);
  /// 0, 1, 2, ... since manual_seed(), with no draw. Each DataLoader takes one to tell its draws from the others'.
  uint64_t new_stream() { return streams_++; }

 private:
  std::atomic<uint64_t> seed_;
  std::atomic<uint64_t> counter_ = 0;
  std::atomic<uint64_t> streams_ = 0;
};

/// The generator of rand(), dropout() and weight initialization. It starts with seed 0. While a DataLoader makes a
/// batch, it is one of that batch's own.
Generator& default_generator();
/// Restarts the default generator.
void manual_seed(uint64_t seed);

}  // namespace wick
