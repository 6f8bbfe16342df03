// What a LanguageModel handle points to.
#pragma once

#include "formats/gguf/metadata.h"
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
  bool is_quantized;  // whether it was made with any matrix in blocks
  DType kv_cache;
  TextCodec text;
  Origin origin;
  gguf::Metadata gguf_keys;  // the "general." and "tokenizer." ones of the file that it is from, to be written again
  bool checkpointing = false;
};

}  // namespace wick::models
