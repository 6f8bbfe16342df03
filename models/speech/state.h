// What a Transcriber holds.
#pragma once

#include "data/audio/log_mel.h"
#include "formats/origin.h"
#include "models/build.h"
#include "models/speech/settings.h"

namespace wick::models {

struct Transcriber::State {
  SpeechNetwork& network() const { return static_cast<SpeechNetwork&>(*built.network); }

  Origin origin;
  Device device;
  Built built;
  data::Tokenizer tokenizer;
  SpeechSettings settings;
  data::LogMel mel;
};

}  // namespace wick::models
