// Turns the metadata of a GGUF file into the config.json that its family reads, and back.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "formats/gguf/model.h"
#include "formats/gguf/tokenizer.h"
#include "wick/models/decoder.h"

namespace wick::models {

// Fails for what would change the results and wick lacks, and for sizes that the tensors do not bear out.
Json config_of_gguf(const gguf::ModelFile& file, const gguf::TextSettings& text);

// A config in a file's terms.
struct GgufConfig {
  gguf::Metadata metadata{};          // the architecture and its keys
  std::vector<float> rope_factors{};  // for gguf::kRopeFactors, or none
  double query_gain = 1;              // for the norm of the queries, since no key holds the scale of Gemma's scores
  std::vector<std::string> notes{};   // what llama.cpp will not heed
};

// `shapes` has those of the weights, by their names in a file. Fails for a model that GGUF cannot express.
GgufConfig gguf_of_config(const Json& config, const Decoder& decoder, const std::map<std::string, Shape>& shapes);

}  // namespace wick::models
