// The fields of a request for a completion or a reply, with OpenAI's defaults.
#include "serve/openai_requests.h"

#include "runtime/join.h"
#include "serve/request_scan.h"

namespace wick::serve {
namespace {

constexpr int64_t kMostValues = 1 << 20;
constexpr int64_t kMostChatValues = 1 << 17;
constexpr int64_t kChatOptionBytes = 256 << 10;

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

bool is_off_in_chat(const Json& field) {
  static const Json off = Json::parse(R"({
    "add_generation_prompt": true, "add_special_tokens": false, "continue_final_message": false, "echo": false,
    "function_call": "none", "modalities": ["text"], "prompt_cache_retention": "in_memory", "store": false,
    "tool_choice": "none", "top_logprobs": 0})");
  if (field.name() == "tool_choice" && field == "auto") return true;  // among no tools
  return off.has(field.name()) ? field == off[field.name()] : is_off(field);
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

// The fields that both routes have.
CompletionRequest read_common(const Json& root, uint64_t fresh_seed, int64_t max_tokens) {
  const Json stream_options = root["stream_options"].value_or(Json::object({}));
  allow_only(stream_options, {"include_usage"}, is_off);
  CompletionRequest request{.model = text_or_empty(root["model"]),
                            .id = text_or_empty(root["request_id"]),
                            .include_usage = stream_options["include_usage"].boolean(false),
                            .return_token_ids = root["return_token_ids"].boolean(false)};
  GenerateRequest& generate = request.generate;
  generate.options.max_tokens = max_tokens;
  read_sampling(root, fresh_seed, generate.options);
  generate.exact_length = root.has("max_tokens");
  if (root.has("n")) generate.copies = root["n"].integer(1, INT32_MAX);
  generate.streamed = root["stream"].boolean(false);
  return request;
}

// The object with another value in one of its fields.
Json with_field(const Json& object, std::string_view name, const Json& value) {
  std::vector<std::pair<std::string, Json>> fields;
  for (const Json& field : object.fields()) fields.emplace_back(field.name(), field.name() == name ? value : field);
  return Json::object(fields);
}

std::string text_of_parts(const Json& content) {
  return join(content.items(), "\n", [](const Json& part) {
    if (part["type"] != "text")
      reject("a message may have parts of the type text, but not ", quote(part["type"].text()));
    return std::string(part["text"].text());
  });
}

// OpenAI's API has a call's arguments as a string of JSON.
Json with_parsed_arguments(const Json& calls) {
  std::vector<Json> all = calls.items();
  for (Json& call : all) {
    const Json arguments = call["function"]["arguments"];
    if (!arguments.is(JsonKind::kString) || !Json::is_well_formed(arguments.text())) continue;
    const Json parsed = parse_object(arguments.text(), kMostChatValues);
    call = with_field(call, "function", with_field(call["function"], "arguments", parsed));
  }
  return Json::array(all);
}

// From OpenAI's form to the one that templates are written for.
Json read_messages(const Json& messages) {
  if (messages.is_null()) reject("\"messages\" is missing");
  std::vector<Json> all = messages.items();
  if (all.empty()) reject("\"messages\" is empty");
  for (Json& message : all) {
    // A template would print a role that it does not know, or leave its message out.
    const std::string role(message["role"].text());
    if (role != "system" && role != "developer" && role != "user" && role != "assistant" && role != "tool")
      reject("a message's role may be system, developer, user, assistant or tool, but not ", quote(role));
    for (const char* name : {"audio", "function_call"}) {
      if (message[name].is_set()) reject("this server does not implement a message's ", quote(name));
    }
    const Json content = message["content"];
    const Json calls = message["tool_calls"];
    if (!content.is(JsonKind::kArray) && !(role == "assistant" && content.is_null())) content.expect(JsonKind::kString);
    if (content.is(JsonKind::kArray)) message = with_field(message, "content", text_of_parts(content));
    if (role == "developer") message = with_field(message, "role", "system");
    if (calls.is_set()) message = with_field(message, "tool_calls", with_parsed_arguments(calls));
  }
  return Json::array(all);
}

}  // namespace

CompletionRequest read_completion_request(std::string_view body, uint64_t fresh_seed,
                                          const std::function<PromptLimits(const std::string& model)>& limits_of) {
  const Json root = parse_object(body, kMostValues, "prompt");
  // "user" is for the operator's records, and no server's answer depends on it.
  allow_only(root,
             {"echo", "ignore_eos", "max_tokens", "model", "n", "prompt", "request_id", "return_token_ids", "seed",
              "stop", "stream", "stream_options", "temperature", "top_k", "top_p", "user"},
             [&](const Json& field) { return is_off(field) || (field.name() == "best_of" && field == root["n"]); });
  CompletionRequest request = read_common(root, fresh_seed, 16);
  request.echo = root["echo"].boolean(false);
  request.generate.prompts = read_prompts(body, root["prompt"], limits_of(request.model));
  return request;
}

CompletionRequest read_chat_request(std::string_view body, uint64_t fresh_seed,
                                    const std::function<PromptLimits(const std::string& model)>& limits_of) {
  // A template needs the messages as a tree, so their size is checked first. JSON's escapes may double a text's.
  const int64_t context = limits_of(text_or_empty(parse_object(body, kMostChatValues, "messages")["model"])).tokens;
  if (std::ssize(body) > 2 * kMostBytesPerToken * context + kChatOptionBytes)
    reject("a request of ", body.size(), " bytes is too long for the model's context of ", context, " tokens");
  const Json root = Json::parse(body);
  // No answer depends on "metadata", "safety_identifier" or "service_tier", nor without tools on "parallel_tool_calls".
  allow_only(root,
             {"cache_salt",
              "chat_template_kwargs",
              "ignore_eos",
              "max_completion_tokens",
              "max_tokens",
              "messages",
              "metadata",
              "model",
              "n",
              "parallel_tool_calls",
              "prompt_cache_key",
              "request_id",
              "return_token_ids",
              "safety_identifier",
              "seed",
              "service_tier",
              "stop",
              "stream",
              "stream_options",
              "temperature",
              "top_k",
              "top_p",
              "user"},
             is_off_in_chat);
  CompletionRequest request = read_common(root, fresh_seed, INT32_MAX);
  GenerateRequest& generate = request.generate;
  if (const Json most = root["max_completion_tokens"].value_or(root["max_tokens"]); !most.is_null()) {
    generate.options.max_tokens = most.integer(1, INT32_MAX);
    generate.exact_length = true;
  }
  if (root.has("chat_template_kwargs")) root["chat_template_kwargs"].expect(JsonKind::kObject);
  generate.chat = data::Conversation{read_messages(root["messages"]), {.variables = root["chat_template_kwargs"]}};
  for (const char* name : {"cache_salt", "prompt_cache_key", "user"})
    generate.cache_partition += Json(text_or_empty(root[name])).compact();
  return request;
}

AdapterRequest read_adapter_request(std::string_view body, bool loads) {
  const Json root = parse_object(body, kMostValues);
  loads ? allow_only(root, {"lora_name", "lora_path", "load_inplace"}) : allow_only(root, {"lora_name"});
  return {std::string(root["lora_name"].text()), text_or_empty(root["lora_path"]), root["load_inplace"].boolean(false)};
}

}  // namespace wick::serve
