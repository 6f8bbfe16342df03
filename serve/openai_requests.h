// Reads the bodies of OpenAI's and vLLM's routes.
#pragma once

#include "serve/language_service.h"

namespace wick::serve {

struct CompletionRequest {
  std::string model;  // empty if it was left out
  std::string id;     // likewise
  GenerateRequest generate{};
  bool echo = false;
  bool include_usage = false;
  bool return_token_ids = false;
};

// What a model takes.
struct PromptLimits {
  int64_t prompts;
  int64_t tokens;  // of each
};

// A field that would change the answer, and that wick lacks, is refused. Without a seed, it draws with `fresh_seed`.
// The prompts are read last, within the limits of the model that the request names.
CompletionRequest read_completion_request(std::string_view body, uint64_t fresh_seed,
                                          const std::function<PromptLimits(const std::string& model)>& limits_of);

// The same for /v1/chat/completions.
CompletionRequest read_chat_request(std::string_view body, uint64_t fresh_seed,
                                    const std::function<PromptLimits(const std::string& model)>& limits_of);

struct AdapterRequest {
  std::string name;
  std::string path;  // empty if it was left out
  bool replace = false;
};

AdapterRequest read_adapter_request(std::string_view body, bool loads);

}  // namespace wick::serve
