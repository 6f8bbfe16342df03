// Reads the bodies of OpenAI's and vLLM's routes.
#pragma once

#include "serve/language_service.h"

namespace wick::serve {

struct CompletionRequest {
  std::string model;  // empty if it was left out
  GenerateRequest generate;
  bool echo = false;
  bool include_usage = false;
  bool return_token_ids = false;
};

// A field that would change the answer, and that wick lacks, is refused. Without a seed, it draws with `fresh_seed`.
CompletionRequest read_completion_request(std::string_view body, uint64_t fresh_seed);

struct AdapterRequest {
  std::string name;
  std::string path;  // empty if it was left out
  bool replace = false;
};

AdapterRequest read_adapter_request(std::string_view body);

}  // namespace wick::serve
