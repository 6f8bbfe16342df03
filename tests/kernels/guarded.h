// Arrays between guard bytes, and a way to run one variant of a kernel on a given number of threads.
#pragma once

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <initializer_list>
#include <random>
#include <vector>

#include "kernels/kernel.h"
#include "runtime/cpu_context.h"
#include "wick/system.h"

namespace wick::test {

// A seeded source of test cases, the same with every standard library.
class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}
  int64_t between(int64_t low, int64_t high) { return low + static_cast<int64_t>(engine_() % (high - low + 1)); }
  bool one_in(int64_t n) { return between(1, n) == 1; }
  double signed_unit() { return static_cast<double>(engine_() >> 11U) * 0x1p-52 - 1; }
  template <class T>
  T pick(std::initializer_list<T> options) {
    return options.begin()[between(1, std::ssize(options)) - 1];
  }

 private:
  std::mt19937_64 engine_;
};

// An unaligned array that starts as all ones, like the guards around it. That is a NaN in every float dtype, so a
// stray read or a missing write spoils the result.
class Guarded {
 public:
  Guarded(int64_t size, DType dtype)
      : size_(size), dtype_(dtype), bytes_((size + 2 * kGuard) * element_size(dtype), kFiller) {}

  // Values between -1 and 1.
  Guarded(int64_t size, DType dtype, Dice& dice) : Guarded(size, dtype) {
    const kernels::Output values = out();
    for (int64_t i = 0; i < size; ++i) values.set(i, dice.signed_unit());
  }

  int64_t size() const { return size_; }
  kernels::Input in() const { return kernels::Input{bytes_.data(), dtype_} + kGuard; }
  kernels::Output out() { return kernels::Output{bytes_.data(), dtype_} + kGuard; }
  bool same_bits(const Guarded& other) const { return bytes_ == other.bytes_; }

  bool guards_intact() const {
    const int64_t bytes = kGuard * element_size(dtype_);
    return std::count(bytes_.begin(), bytes_.begin() + bytes, kFiller) == bytes &&
           std::count(bytes_.end() - bytes, bytes_.end(), kFiller) == bytes;
  }

 private:
  static constexpr int64_t kGuard = 19;
  static constexpr unsigned char kFiller = 0xff;

  int64_t size_;
  DType dtype_;
  std::vector<unsigned char> bytes_;
};

// The gap between 1 and the next number of a dtype.
inline double epsilon(DType dtype) {
  return dtype == kFloat64 ? 0x1p-52 : dtype == kFloat32 ? 0x1p-23 : dtype == kFloat16 ? 0x1p-10 : 0x1p-7;
}

// Fails at the first element that is a NaN or further from the expected one than absolute + relative * |expected|.
inline void check_near(const Guarded& actual, const Guarded& expected, double relative, double absolute) {
  CHECK(actual.guards_intact());
  REQUIRE(actual.size() == expected.size());
  const kernels::Input values = actual.in();
  const kernels::Input wanted = expected.in();
  for (int64_t i = 0; i < actual.size(); ++i) {
    const double allowed = std::isinf(wanted[i]) ? 0 : absolute + relative * std::abs(wanted[i]);
    if (values[i] == wanted[i] || std::abs(values[i] - wanted[i]) <= allowed) continue;
    FAIL_CHECK("element " << i << " is " << values[i] << ", not " << wanted[i]);
    return;
  }
}

template <class Args>
void run_variant(const kernels::Variant<Args>& variant, const Args& args, int threads = 1) {
  const int previous = get_num_threads();
  set_num_threads(threads);
  const CpuContext context;
  set_num_threads(previous);
  const kernels::FlushDenormals flush;
  variant.run(context, args);
}

}  // namespace wick::test
