// Reads and writes an image classifier's configs, in timm's layout or Transformers'. docs/formats.md lists the fields.
#pragma once

#include <algorithm>
#include <string>

#include "formats/own_files.h"
#include "wick/json.h"
#include "wick/models/image_classifier.h"

namespace wick::models {

// Throws if the fields do not fit together.
void check(const ImageClassifierConfig& config);

inline bool has_transformers_layout(const ImageClassifierConfig& config) { return config.fields.has("model_type"); }

// So many images have about 2^18 pixels, so that the memory of a batch does not depend on their size.
inline int64_t inference_batch(const data::ImageTransform& input) {
  return std::clamp<int64_t>((1 << 18) / (input.height * input.width), 1, 128);
}

// Throws if a config.json is from a newer wick.
void check_format(const Json& file);
// `file` is the repository's config.json. Preprocessing that wick lacks is an error that names its file.
ImageClassifierConfig read_image_config(const Json& file, hub::Repository& repository);
// What a row of the table is given. `where` starts its messages.
Json fields_for_row(const ImageClassifierConfig& config, const std::string& where);

Json timm_config(const ImageClassifierConfig& config);
Json transformers_config(const ImageClassifierConfig& config, const std::string& class_name);
Json preprocessor_config(const data::ImageTransform& transform);

}  // namespace wick::models
