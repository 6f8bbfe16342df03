// Stores single numbers in state dicts, and checks them when they are read back.
#include "optim/state.h"

#include <limits>

#include "runtime/fail.h"
#include "wick/factories.h"

namespace wick::optim {

Tensor real_entry(double value) { return full({}, value, kFloat64); }

Tensor count_entry(int64_t value) { return full({}, value, kInt64); }

const Tensor& find_entry(std::string_view where, const NamedTensors& state, const std::string& name) {
  const auto found = state.find(name);
  if (found == state.end() || !found->second.defined()) fail(where, "the state has no '", name, "'");
  return found->second;
}

double read_real(std::string_view where, const NamedTensors& state, const std::string& name) {
  const Tensor& entry = find_entry(where, state, name);
  if (entry.numel() != 1) fail(where, "'", name, "' must be one number, but has shape ", entry.sizes());
  return entry.item<double>();
}

int64_t read_count(std::string_view where, const NamedTensors& state, const std::string& name) {
  constexpr double kLargestExact = int64_t{1} << std::numeric_limits<double>::digits;
  const double value = read_real(where, state, name);
  if (!(value >= 0 && value < kLargestExact) || value != static_cast<double>(static_cast<int64_t>(value))) {
    fail(where, "'", name, "' must be a count, but is ", value);
  }
  return static_cast<int64_t>(value);
}

}  // namespace wick::optim
