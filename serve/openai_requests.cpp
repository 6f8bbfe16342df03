// The fields of a completion request, with OpenAI's defaults.
#include "serve/openai_requests.h"

#include "serve/request_scan.h"

namespace wick::serve {
namespace {

constexpr int64_t kMostValues = 1 << 20;

// Clients often send a field that wick lacks with the value that turns it off.
bool is_off(const Json& field) {
  static const Json off = Json::parse(R"({
    "add_special_tokens": true, "best_of": 1, "continuous_usage_stats": false, "early_stopping": false,
    "frequency_penalty": 0, "include_obfuscation": false, "include_stop_str_in_output": false, "length_penalty": 1,
    "logprobs": false, "min_p": 0, "min_tokens": 0, "presence_penalty": 0, "priority": 0, "repetition_penalty": 1,
    "response_format": {"type": "text"}, "return_tokens_as_token_ids": false, "skip_special_tokens": true,
    "typical_p": 1, "use_beam_search": false})");
  return field == off[field.name()] || field.name() == "spaces_between_special_tokens";  // they are skipped
}

std::string text_or_empty(const Json& field) { return std::string(field.is_null() ? "" : field.text()); }

PromptText read_prompt(Bulk& prompt, const PromptLimits& limits) {
  if (!prompt.is_array()) return {std::string(prompt.take("prompt").text())};
  std::vector<int64_t> tokens;
  prompt.for_each([&] {
    if (std::ssize(tokens) == limits.tokens)
      reject("the model's context holds ", limits.tokens, " tokens, but the prompt has more");
    tokens.push_back(prompt.take_integer("prompt", 0, INT32_MAX));
  });
  return {.tokens = std::move(tokens)};
}

// A text, token ids, or a list of either.
std::vector<PromptText> read_prompts(std::string_view body, const Json& place, const PromptLimits& limits) {
  Bulk prompt(body, place, kMostBytesPerToken * limits.tokens);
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

void read_sampling(const Json& root, uint64_t fresh_seed, models::GenerateOptions& options) {
  options.max_tokens = root["max_tokens"].value_or(options.max_tokens).integer(0, INT32_MAX);
  options.temperature = as_number(root["temperature"].value_or(1.0));
  options.top_p = as_number(root["top_p"].value_or(1.0));
  options.top_k = root["top_k"].value_or(int64_t{0}).integer(-1, INT64_MAX);
  options.seed = root.has("seed") ? root["seed"].bits() : fresh_seed;
  options.ignore_eos = root["ignore_eos"].boolean(false);
  const Json stops = root["stop"];
  for (const Json& stop : stops.is(JsonKind::kArray) ? stops.items() : std::vector<Json>(1, stops)) {
    if (!stop.is_null()) options.stop.emplace_back(stop.text());
  }
}

}  // namespace

CompletionRequest read_completion_request(std::string_view body, uint64_t fresh_seed,
                                          const std::function<PromptLimits(const std::string& model)>& limits_of) {
  const Json root = parse_object(body, kMostValues, "prompt");
  const Json stream_options = root["stream_options"].value_or(Json::object({}));
  // "user" is for the operator's records, and no server's answer depends on it.
  allow_only(root,
             {"echo", "ignore_eos", "max_tokens", "model", "n", "prompt", "request_id", "return_token_ids", "seed",
              "stop", "stream", "stream_options", "temperature", "top_k", "top_p", "user"},
             [&](const Json& field) { return is_off(field) || (field.name() == "best_of" && field == root["n"]); });
  allow_only(stream_options, {"include_usage"}, is_off);
  CompletionRequest request{.model = text_or_empty(root["model"]),
                            .id = text_or_empty(root["request_id"]),
                            .echo = root["echo"].boolean(false),
                            .include_usage = stream_options["include_usage"].boolean(false),
                            .return_token_ids = root["return_token_ids"].boolean(false)};
  GenerateRequest& generate = request.generate;
  read_sampling(root, fresh_seed, generate.options);
  generate.exact_length = root.has("max_tokens");
  if (root.has("n")) generate.copies = root["n"].integer(1, INT32_MAX);
  generate.streamed = root["stream"].boolean(false);
  generate.prompts = read_prompts(body, root["prompt"], limits_of(request.model));
  return request;
}

AdapterRequest read_adapter_request(std::string_view body, bool loads) {
  const Json root = parse_object(body, kMostValues);
  loads ? allow_only(root, {"lora_name", "lora_path", "load_inplace"}) : allow_only(root, {"lora_name"});
  return {std::string(root["lora_name"].text()), text_or_empty(root["lora_path"]), root["load_inplace"].boolean(false)};
}

}  // namespace wick::serve
