// Handles to wick's generators, and random functions that draw from them.
#include <cstring>

#include "ATen/CPUGeneratorImpl.h"
#include "runtime/fail.h"
#include "runtime/generator_guard.h"
#include "wick/factories.h"

namespace at {
namespace {

using State = wick::Generator::State;
constexpr int64_t kStateBytes = sizeof(State);

// What the default handle points to. Which generator is the default depends on the thread, so this one is never used.
constinit wick::Generator default_mark;

wick::GeneratorGuard use(const Generator& generator) {
  return wick::GeneratorGuard(generator.defined() ? generator.stream() : wick::default_generator());
}

}  // namespace

wick::Generator& Generator::stream() const {
  if (!defined()) wick::fail("Generator", "it is undefined; make one with at::make_generator<at::CPUGeneratorImpl>()");
  return stream_.get() == &default_mark ? wick::default_generator() : *stream_;
}

Tensor Generator::get_state() const {
  State state = stream().state();
  return wick::from_blob(&state, kStateBytes, kByte).clone();
}

void Generator::set_state(const Tensor& state) {
  if (state.dtype() != kByte || state.numel() != kStateBytes) {
    wick::fail("set_state", "expected the ", kStateBytes, " bytes of get_state(), got ", state.dtype(), " ",
               state.sizes());
  }
  State values;
  std::memcpy(static_cast<void*>(&values), state.to_vector<uint8_t>().data(), sizeof(values));
  stream().set_state(values);
}

Generator Generator::clone() const {
  Generator copy = detail::createCPUGenerator();
  copy.stream().set_state(stream().state());
  return copy;
}

const Generator& detail::getDefaultCPUGenerator() {
  // The pointer owns nothing.
  static const Generator generator({std::shared_ptr<void>(), &default_mark});
  return generator;
}

Tensor rand(const wick::Shape& shape, const Generator& generator, const TensorOptions& options) {
  const auto guard = use(generator);
  return wick::rand(shape, options);
}
Tensor randn(const wick::Shape& shape, const Generator& generator, const TensorOptions& options) {
  const auto guard = use(generator);
  return wick::randn(shape, options);
}
Tensor randperm(int64_t count, const Generator& generator, const TensorOptions& options) {
  const auto guard = use(generator);
  return wick::randperm(count, options);
}
Tensor randint(int64_t high, const wick::Shape& shape, const Generator& generator, const TensorOptions& options) {
  return randint(0, high, shape, generator, options);
}
Tensor randint(int64_t low, int64_t high, const wick::Shape& shape, const Generator& generator,
               const TensorOptions& options) {
  const auto guard = use(generator);
  return wick::randint(low, high, shape, options);
}
Tensor normal(double mean, double std, const wick::Shape& shape, const std::optional<Generator>& generator,
              const TensorOptions& options) {
  const auto guard = use(generator.value_or(Generator()));
  return wick::empty(shape, options.requires_grad(false)).normal_(mean, std).requires_grad_(options.requires_grad());
}
Tensor bernoulli(const Tensor& input, const Generator& generator) {
  const auto guard = use(generator);
  return input.bernoulli();
}
Tensor multinomial(const Tensor& input, strict::Int count, strict::Bool replacement, const Generator& generator) {
  const auto guard = use(generator);
  return input.multinomial(count, replacement);
}

}  // namespace at
