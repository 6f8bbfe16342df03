// Reads and writes an image classifier's config.json, whose layout is timm's. docs/formats.md lists the fields.
#pragma once

#include <string>

#include "wick/json.h"
#include "wick/models/image_classifier.h"

namespace wick::models {

inline constexpr const char* kSmallCnn = "small_cnn";

// Throws if the architecture is unknown or the fields do not fit together.
void check(const ImageClassifierConfig& config);

// Whatever would make wick compute something else than timm does is an error that names the file.
ImageClassifierConfig read_image_config(const std::string& path);
Json to_json(const ImageClassifierConfig& config);

}  // namespace wick::models
