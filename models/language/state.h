// What a LanguageModel handle points to.
#pragma once

#include "formats/origin.h"
#include "models/build.h"
#include "wick/models/decoder.h"
#include "wick/models/language_model.h"

namespace wick::models {

// What lies between text and ids. Token ids can be run without a tokenizer, and texts without a chat template.
struct TextCodec {
  std::optional<data::Tokenizer> tokenizer;
  std::string why_no_tokenizer = "LanguageModel: it was made without a tokenizer";
  std::optional<data::ChatTemplate> chat_template;
  std::string why_no_chat_template = "the model has no chat template, so it can only continue a text";
};

// What the options ask for, or else what suits the network's weights.
DType choose_kv_cache(const LanguageModelOptions& options, nn::Module& network);

struct LanguageModel::State {
  // With no source the weights are random.
  State(const Architecture& row, const Json& fields, const std::shared_ptr<formats::WeightSource>& source,
        const LanguageModelOptions& options);

  std::string class_name;
  Json file;  // config.json
  Built built;
  Decoder& decoder;
  std::string head_name;
  LanguageModelConfig config;
  nn::Adapters adapters;
  DType kv_cache = kFloat32;
  TextCodec text;
  Origin origin;
  bool checkpointing = false;
};

}  // namespace wick::models
