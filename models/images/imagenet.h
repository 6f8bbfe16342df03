// The names of ImageNet-1k's classes, which timm's configs leave out and wick does not ship.
#pragma once

#include <map>
#include <string>

#include "wick/json.h"
#include "wick/models/hub.h"

namespace wick::models {

// Whether a config of timm's has 1000 classes, and a tag that says whose they are, as "a1_in1k" does.
bool is_for_imagenet(const Json& file);

// The names by number, from a public model's config in the cache. That is downloaded only if `model` is itself from the
// Hub. If they cannot be had there are none, and `model`'s on_note is told.
std::map<std::string, std::string> imagenet_descriptions(const hub::Repository& model);

}  // namespace wick::models
