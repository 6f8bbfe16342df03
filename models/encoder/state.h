// What a TextEncoder handle points to.
#pragma once

#include "models/build.h"
#include "models/encoder/sentence_modules.h"
#include "wick/models/peft.h"
#include "wick/models/text_encoder.h"

namespace wick::models {

struct TextEncoder::State {
  State(Built network, data::Tokenizer words)
      : built(std::move(network)),
        encoder(static_cast<Encoder&>(*built.network)),
        adapters(encoder, "classifier"),
        tokenizer(std::move(words)) {}

  // One try at TextEncoder::load(). The base is the repository itself, unless that holds only an adapter.
  static std::shared_ptr<State> read(hub::Repository& repository, hub::Repository& base, hub::Repository* adapter_files,
                                     const TextEncoderOptions& options, const Architectures& architectures);

  // One text or two, as sentence-transformers tokenizes them.
  EncoderInput sentence_input(std::string text, std::optional<std::string> second) const;

  Built built;
  Encoder& encoder;
  nn::Adapters adapters;
  data::Tokenizer tokenizer;
  std::vector<std::string> tokenizer_files;
  bool uses_types = true;  // whether Transformers' tokenizer would hand the model its token types
  Json file = nullptr;     // config.json, as save() writes it
  TextEncoderConfig config;
  SentenceModules modules;
  Origin origin;
  Tensor some_weight;     // which tells the device
  SavedModules own_head;  // unless the head is the base's
  bool has_new_head = false;
  bool checkpointing = false;
};

}  // namespace wick::models
