// Decodes the tokens of one window of sound.
#pragma once

#include "models/speech/settings.h"

namespace wick::models {

struct HeardWindow {
  std::vector<int64_t> tokens;  // without the prompt and the end of text
  double log_probability = 0;   // the mean, with the end of text
  double no_speech = 0;
  bool is_whole = false;  // whether it ended before the context did
};

// Fills in the prompt's language if that is still to be detected.
HeardWindow hear_window(SpeechNetwork& network, const SpeechSettings& settings, const Tensor& features,
                        SpeechPrompt& prompt, bool timestamps);

// If the text ends by saying one thing over and over, keeps that only once. Gives whether it did.
bool cut_repeats(std::vector<int64_t>& tokens, int64_t first_timestamp);

}  // namespace wick::models
