// A speech model as a deployable. docs/speech.md lists its routes.
#pragma once

#include <memory>

#include "wick/models/transcriber.h"
#include "wick/serve/deployable.h"

namespace wick::serve {

/// How a speech model is served.
struct SpeechOptions {
  double max_seconds = 3600;  ///< A longer recording is refused.
};

/// "audio", the bytes of a file, gives "text" and "language", and a Server adds OpenAI's routes under /v1/audio.
std::shared_ptr<Deployable> deploy(models::Transcriber model, const SpeechOptions& options = {});

}  // namespace wick::serve
