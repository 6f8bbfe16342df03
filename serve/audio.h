// OpenAI's routes for transcription and translation.
#pragma once

#include "serve/routes.h"

namespace wick::serve {

bool transcribes(const Served& served);

// The entries of /v1/models for the speech models, by their names.
std::vector<std::pair<std::string, Json>> list_transcribers(const Repository& repository);

// All that starts with /v1/audio.
HttpReply route_audio(Repository& repository, const HttpRequest& request);

}  // namespace wick::serve
