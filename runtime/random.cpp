// Generators: draw n of a stream is Threefry of the seed and n.
#include "wick/random.h"

#include <numeric>
#include <utility>

#include "kernels/random/threefry.h"
#include "runtime/draw_log.h"
#include "runtime/fail.h"
#include "runtime/generator_guard.h"

namespace wick {
namespace {

thread_local Generator* chosen = nullptr;

// The log that this thread's draws come from, if any.
DrawLog* repeating_log() {
  DrawLog* log = DrawLog::innermost;
  while (log != nullptr && !log->again) log = log->outer;
  return log;
}

}  // namespace

void Generator::set_state(const State& state) {
  if (repeating_log() != nullptr) return;
  seed_ = state.seed;
  counter_ = state.counter;
}

uint64_t Generator::next() {
  DrawLog* source = repeating_log();
  uint64_t bits = 0;
  if (source == nullptr) {
    bits = kernels::random_bits(seed_, counter_++);
  } else if (const size_t position = source->repeated++; position < source->draws.size()) {
    bits = source->draws[position];
  }
  for (DrawLog* log = DrawLog::innermost; log != source; log = log->outer) log->draws.push_back(bits);
  return bits;
}

// Fisher-Yates. std::shuffle would give other orders with other standard libraries.
std::vector<int64_t> Generator::permutation(int64_t count) {
  if (count < 0) fail("permutation", "the count cannot be negative: ", count);
  std::vector<int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  const uint64_t key = next();
  for (uint64_t i = order.size(); i > 1; --i) std::swap(order[i - 1], order[kernels::random_bits(key, i) % i]);
  return order;
}

Generator& default_generator() {
  static Generator generator;
  return chosen != nullptr ? *chosen : generator;
}

GeneratorGuard::GeneratorGuard(Generator& generator) : previous_(std::exchange(chosen, &generator)) {}

GeneratorGuard::~GeneratorGuard() { chosen = previous_; }

void manual_seed(uint64_t seed) { default_generator().manual_seed(seed); }

}  // namespace wick
