// What a config says of rotary positions, for a file format that has other words for it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "wick/models/config.h"

namespace wick::models {

// The field for the context that a model was first trained on.
inline constexpr const char* kOriginalContext = "original_max_position_embeddings";

struct RopeSettings {
  std::string type;  // such as "default" or "yarn"
  double theta = 0;
  double factor = 1;  // by which the context is stretched
  double gain = 1;    // of the features that turn
  int64_t context = 0;
  std::vector<float> frequencies;
};

// The object of parameters that Rotary::read() takes from a config.
Config rope_parameters(const Config& config);
// What Rotary::of() makes of one.
RopeSettings rope_settings(const Config& parameters, int64_t features, int64_t context, double default_theta);

}  // namespace wick::models
