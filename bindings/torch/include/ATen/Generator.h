// Streams of random numbers, and the random functions that take one.
#pragma once

#include <cstdint>
#include <memory>
#include <utility>

#include "ATen/Tensor.h"
#include "wick/random.h"

namespace at {

/// A handle to one of wick's generators, which serve every device. Copies share the stream.
class Generator {
 public:
  /// An undefined handle, for which the random functions use the default generator.
  Generator() = default;
  explicit Generator(std::shared_ptr<wick::Generator> stream) : stream_(std::move(stream)) {}

  bool defined() const { return stream_ != nullptr; }
  uint64_t current_seed() const { return stream().state().seed; }
  void set_current_seed(uint64_t seed) { stream().manual_seed(seed); }
  /// 16 bytes, from which set_state() repeats the draws that follow.
  Tensor get_state() const;
  void set_state(const Tensor& state);
  /// Another stream in the same state.
  Generator clone() const;

  /// Throws if the handle is undefined.
  wick::Generator& stream() const;

 private:
  std::shared_ptr<wick::Generator> stream_;
};

using wick::manual_seed;

/// The random functions, drawing from `generator`.
Tensor rand(const wick::Shape& shape, const Generator& generator, const TensorOptions& options = {});
Tensor randn(const wick::Shape& shape, const Generator& generator, const TensorOptions& options = {});
Tensor randperm(int64_t count, const Generator& generator, const TensorOptions& options = {});
Tensor randint(int64_t high, const wick::Shape& shape, const Generator& generator, const TensorOptions& options = {});
Tensor randint(int64_t low, int64_t high, const wick::Shape& shape, const Generator& generator,
               const TensorOptions& options = {});
Tensor normal(double mean, double std, const wick::Shape& shape, const std::optional<Generator>& generator = {},
              const TensorOptions& options = {});
Tensor bernoulli(const Tensor& input, const Generator& generator = {});
Tensor multinomial(const Tensor& input, strict::Int count, strict::Bool replacement = false,
                   const Generator& generator = {});

}  // namespace at
