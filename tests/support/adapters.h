// Adapters that change a model's results, which new ones do not.
#pragma once

#include "wick/wick.h"

namespace wick::test {

inline void add_random_adapter(nn::Adapters& adapters, const std::string& name, const nn::LoraConfig& config,
                               double deviation = 0.1) {
  adapters.add(name, config);
  for (const Tensor& matrix : adapters.parameters(name)) matrix.detach().normal_(0, deviation);
}

}  // namespace wick::test
