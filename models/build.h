// From a config and a source of weights to a network, for any task.
#pragma once

#include <memory>
#include <set>
#include <string>

#include "wick/models/architecture.h"

namespace wick::models {

// The row for a config, or null.
const Architecture* find_architecture(const Json& config, const Architectures& rows);
// The same, which must be there and be for this task. The error lists those that are.
const Architecture& architecture_for(const Json& config, const Architectures& rows, Task task);

struct Built {
  std::unique_ptr<nn::Module> network;
  std::set<std::string> transposed;  // for stored_weights()
};

// With no source, the weights are random and the network is in training mode. With one, it is in eval mode.
Built build(const Architecture& architecture, const Json& config, const std::shared_ptr<formats::WeightSource>& source,
            const WeightOptions& options);

}  // namespace wick::models
