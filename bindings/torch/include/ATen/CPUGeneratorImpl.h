// The ways in which LibTorch makes a generator.
#pragma once

#include "ATen/Generator.h"

namespace at {

using CPUGeneratorImpl = wick::Generator;

/// A new stream of random numbers, apart from the default one.
template <std::same_as<CPUGeneratorImpl> Impl>
Generator make_generator(uint64_t seed = 0) {
  return Generator(std::make_shared<Impl>(seed));
}

namespace detail {
inline Generator createCPUGenerator(uint64_t seed = 0) { return make_generator<CPUGeneratorImpl>(seed); }
/// The one that manual_seed() restarts.
const Generator& getDefaultCPUGenerator();
}  // namespace detail

}  // namespace at
