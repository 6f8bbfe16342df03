// The fields of a completion request, with OpenAI's defaults.
#include "serve/openai_requests.h"

#include "models/folder.h"
#include "serve/request_json.h"

namespace wick::serve {
namespace {

constexpr int64_t kMostValues = 1 << 20;

constexpr std::string_view kKnown[] = {
    "echo", "ignore_eos", "max_tokens", "model",          "n",           "prompt", "request_id", "return_token_ids",
    "seed", "stop",       "stream",     "stream_options", "temperature", "top_k",  "top_p",      "user"};

// Clients often send a field with the value that turns it off.
bool is_off(const std::string& name, const Node& value, const Node& root) {
  if (name == "best_of") return value.is_null() || value == 1 || value == field(root, "n");
  if (name == "spaces_between_special_tokens") return true;  // they are skipped
  if (name == "repetition_penalty" || name == "length_penalty") return value.is_null() || value == 1;
  if (name == "skip_special_tokens" || name == "add_special_tokens") return value.is_null() || value == true;
  return value.empty() || value == false || value == Node("") || (value == 0 && !name.ends_with("logprobs"));
}

PromptText read_prompt(const Node& prompt) {
  if (!prompt.is_array()) return {as_text(prompt, "prompt")};
  std::vector<int64_t> tokens;
  for (const Node& token : prompt) tokens.push_back(as_integer(token, "prompt", 0, INT32_MAX));
  return {.tokens = std::move(tokens)};
}

// A text, token ids, or a list of either.
std::vector<PromptText> read_prompts(const Node& prompt) {
  if (!prompt.is_array() || (!prompt.empty() && prompt[0].is_number())) return {read_prompt(prompt)};
  std::vector<PromptText> prompts;
  for (const Node& one : prompt) prompts.push_back(read_prompt(one));
  return prompts;
}

void read_sampling(const Node& root, uint64_t fresh_seed, models::GenerateOptions& options) {
  const auto integer = [&](const char* name, int64_t otherwise, int64_t lowest, int64_t highest) {
    return field(root, name).is_null() ? otherwise : as_integer(field(root, name), name, lowest, highest);
  };
  const auto number = [&](const char* name) {
    return field(root, name).is_null() ? 1 : as_number(field(root, name), name);
  };
  options.max_tokens = integer("max_tokens", options.max_tokens, 1, INT32_MAX);
  options.temperature = number("temperature");
  options.top_p = number("top_p");
  options.top_k = std::max<int64_t>(integer("top_k", 0, -1, INT32_MAX), 0);
  options.seed = integer("seed", static_cast<int64_t>(fresh_seed), INT64_MIN, INT64_MAX);
  options.ignore_eos = as_flag(field(root, "ignore_eos"), "ignore_eos", false);
  // Going through anything but an array or an object gives that one value, and through null nothing.
  if (field(root, "stop").is_object()) as_array(field(root, "stop"), "stop");
  for (const Node& stop : field(root, "stop")) options.stop.push_back(as_text(stop, "stop"));
}

}  // namespace

CompletionRequest read_completion_request(std::string_view body, uint64_t fresh_seed) {
  const Node root = parse_object(body, kMostValues);
  for (const auto& item : root.items()) {
    if (!models::is_among(item.key(), kKnown) && !is_off(item.key(), item.value(), root))
      reject("this server does not implement ", quote(item.key()));
  }
  const auto flag = [](const Node& object, const char* name) { return as_flag(field(object, name), name, false); };
  CompletionRequest request{
      .model = field(root, "model").is_null() ? "" : as_text(field(root, "model"), "model"),
      .generate = {read_prompts(field(root, "prompt"))},
      .echo = flag(root, "echo"),
      .include_usage = flag(as_object(field(root, "stream_options"), "stream_options"), "include_usage"),
      .return_token_ids = flag(root, "return_token_ids")};
  GenerateRequest& generate = request.generate;
  read_sampling(root, fresh_seed, generate.options);
  generate.exact_length = !field(root, "max_tokens").is_null();
  if (!field(root, "n").is_null()) generate.copies = as_integer(field(root, "n"), "n", 1, INT32_MAX);
  generate.streamed = flag(root, "stream");
  return request;
}

AdapterRequest read_adapter_request(std::string_view body) {
  const Node root = parse_object(body, kMostValues);
  const Node& path = field(root, "lora_path");
  return {as_text(field(root, "lora_name"), "lora_name"), path.is_null() ? "" : as_text(path, "lora_path"),
          as_flag(field(root, "load_inplace"), "load_inplace", false)};
}

}  // namespace wick::serve
