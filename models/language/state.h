// What a LanguageModel handle points to.
#pragma once

#include "models/language/decoder.h"
#include "models/language/origin.h"

namespace wick::models {

struct LanguageModel::State {
  // With no files the weights are random.
  State(LanguageModelConfig shape, const LanguageModelOptions& options, WeightFiles* files);

  LanguageModelConfig config;
  std::unique_ptr<Decoder> decoder;
  nn::Adapters adapters;
  std::optional<data::Tokenizer> tokenizer;
  std::string why_no_tokenizer = "LanguageModel: it was made without a tokenizer";
  Origin origin;
  bool checkpointing = false;
};

}  // namespace wick::models
