// The fields of a completion request, with OpenAI's defaults.
#include "serve/openai_requests.h"

#include "serve/request_json.h"

namespace wick::serve {
namespace {

constexpr int64_t kMostValues = 1 << 20;

// Clients often send a field that wick lacks with the value that turns it off. This takes those out.
void drop_what_is_off(Node& object) {
  static const Node off = {{"add_special_tokens", true},
                           {"best_of", 1},
                           {"continuous_usage_stats", false},
                           {"early_stopping", false},
                           {"frequency_penalty", 0},
                           {"include_obfuscation", false},
                           {"include_stop_str_in_output", false},
                           {"length_penalty", 1},
                           {"logprobs", false},
                           {"min_p", 0},
                           {"min_tokens", 0},
                           {"presence_penalty", 0},
                           {"priority", 0},
                           {"repetition_penalty", 1},
                           {"response_format", Node::object({{"type", "text"}})},
                           {"return_tokens_as_token_ids", false},
                           {"skip_special_tokens", true},
                           {"typical_p", 1},
                           {"use_beam_search", false}};
  if (object.is_null()) return;
  for (const auto& item : off.items()) {
    if (field(object, item.key().c_str()) == item.value()) object.erase(item.key());
  }
  if (field(object, "best_of") == field(object, "n")) object.erase("best_of");
  object.erase("spaces_between_special_tokens");  // they are skipped
}

PromptText read_prompt(Bulk& prompt, const PromptLimits& limits) {
  if (!prompt.is_array()) return {as_text(prompt.take(), "prompt")};
  std::vector<int64_t> tokens;
  prompt.for_each([&] {
    if (std::ssize(tokens) == limits.tokens)
      reject("the model's context holds ", limits.tokens, " tokens, but the prompt has more");
    tokens.push_back(as_integer(prompt.take(), "prompt", 0, INT32_MAX));
  });
  return {.tokens = std::move(tokens)};
}

// A text, token ids, or a list of either.
std::vector<PromptText> read_prompts(std::string_view body, const Node& place, const PromptLimits& limits) {
  Bulk prompt(body, place, "prompt", kMostBytesPerToken * limits.tokens);
  std::vector<PromptText> prompts;
  const auto read_one = [&] {
    if (std::ssize(prompts) == limits.prompts) reject("a request must have from 1 to ", limits.prompts, " sequences");
    prompts.push_back(read_prompt(prompt, limits));
  };
  if (prompt.is_array() && !prompt.starts_with_number()) {
    prompt.for_each(read_one);
  } else {
    read_one();
  }
  return prompts;
}

void read_sampling(const Node& root, uint64_t fresh_seed, models::GenerateOptions& options) {
  const auto integer = [&](const char* name, int64_t otherwise, int64_t lowest, int64_t highest) {
    return field(root, name).is_null() ? otherwise : as_integer(field(root, name), name, lowest, highest);
  };
  const auto number = [&](const char* name) {
    return field(root, name).is_null() ? 1 : as_number(field(root, name), name);
  };
  options.max_tokens = integer("max_tokens", options.max_tokens, 0, INT32_MAX);
  options.temperature = number("temperature");
  options.top_p = number("top_p");
  options.top_k = integer("top_k", 0, -1, INT64_MAX);
  const Node& seed = field(root, "seed");
  options.seed = seed.is_number_unsigned() ? seed.get<uint64_t>()
                                           : integer("seed", static_cast<int64_t>(fresh_seed), INT64_MIN, INT64_MAX);
  options.ignore_eos = as_flag(field(root, "ignore_eos"), "ignore_eos", false);
  // Going through anything but an array or an object gives that one value, and through null nothing.
  if (field(root, "stop").is_object()) as_array(field(root, "stop"), "stop");
  for (const Node& stop : field(root, "stop")) {
    if (!stop.is_null()) options.stop.push_back(as_text(stop, "stop"));
  }
}

}  // namespace

CompletionRequest read_completion_request(std::string_view body, uint64_t fresh_seed,
                                          const std::function<PromptLimits(const std::string& model)>& limits_of) {
  Node root = parse_object(body, kMostValues, "prompt");
  Node stream_options = as_object(field(root, "stream_options"), "stream_options");
  drop_what_is_off(root);
  drop_what_is_off(stream_options);
  // "user" is for the operator's records, and no server's answer depends on it.
  allow_only(root, {"echo", "ignore_eos", "max_tokens", "model", "n", "prompt", "request_id", "return_token_ids",
                    "seed", "stop", "stream", "stream_options", "temperature", "top_k", "top_p", "user"});
  allow_only(stream_options, {"include_usage"});
  const auto flag = [](const Node& object, const char* name) { return as_flag(field(object, name), name, false); };
  const auto text = [&](const char* name) {
    return field(root, name).is_null() ? "" : as_text(field(root, name), name);
  };
  CompletionRequest request{.model = text("model"),
                            .id = text("request_id"),
                            .echo = flag(root, "echo"),
                            .include_usage = flag(stream_options, "include_usage"),
                            .return_token_ids = flag(root, "return_token_ids")};
  GenerateRequest& generate = request.generate;
  read_sampling(root, fresh_seed, generate.options);
  generate.exact_length = !field(root, "max_tokens").is_null();
  if (!field(root, "n").is_null()) generate.copies = as_integer(field(root, "n"), "n", 1, INT32_MAX);
  generate.streamed = flag(root, "stream");
  generate.prompts = read_prompts(body, field(root, "prompt"), limits_of(request.model));
  return request;
}

AdapterRequest read_adapter_request(std::string_view body, bool loads) {
  const Node root = parse_object(body, kMostValues);
  loads ? allow_only(root, {"lora_name", "lora_path", "load_inplace"}) : allow_only(root, {"lora_name"});
  const Node& path = field(root, "lora_path");
  return {as_text(field(root, "lora_name"), "lora_name"), path.is_null() ? "" : as_text(path, "lora_path"),
          as_flag(field(root, "load_inplace"), "load_inplace", false)};
}

}  // namespace wick::serve
