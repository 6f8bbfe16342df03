// Finds a model's chat template, and gives it the variables that Transformers does.
#include <algorithm>
#include <filesystem>

#include "data/chat/prompt.h"
#include "runtime/file.h"
#include "runtime/join.h"
#include "runtime/quote.h"

namespace wick::data {
namespace {

using jinja::Value;
using Files = std::map<std::string, std::string>;

constexpr int64_t kLargestFile = int64_t{16} << 20;
constexpr const char* kTemplateFile = "chat_template.jinja";
constexpr const char* kToolTemplateFile = "additional_chat_templates/tool_use.jinja";
constexpr const char* kProcessorFile = "chat_template.json";
constexpr const char* kConfigFile = "tokenizer_config.json";
constexpr const char* kTokensFile = "special_tokens_map.json";

Json json_in(const Files& files, const char* name, const std::string& where) {
  const auto found = files.find(name);
  return Json::parse(found == files.end() ? "{}" : found->second, concat(where, ": ", name));
}

void read_special_tokens(const Json& settings, SpecialTokens& tokens) {
  for (const Json& field : settings.fields()) {
    if (field.name() == "extra_special_tokens" && field.is(JsonKind::kObject)) read_special_tokens(field, tokens);
    if (!field.name().ends_with("_token")) continue;
    const Json content = field.is(JsonKind::kObject) ? field["content"] : field;
    if (content.is(JsonKind::kString)) tokens[std::string(field.name())] = content.text();
  }
}

// As in Transformers, a null field is left out, and reasoning is there under both of the names that templates read.
Value message_value(const Json& message, jinja::Origin origin) {
  jinja::List pairs;
  const Json reasoning = message["reasoning_content"].value_or(message["thinking"]).value_or(message["reasoning"]);
  const auto add = [&](std::string_view name, const Json& field, jinja::Origin from) {
    if (!field.is_null()) pairs.push_back(Value::pair(jinja::text_of(name, origin), Value::from_json(field, from)));
  };
  add("thinking", reasoning, origin);
  for (const Json& field : message.fields()) {
    const bool is_known_role = field.name() == "role" && std::ranges::count(kRoles, field.text()) > 0;
    add(field.name(), field, is_known_role ? jinja::kFromTemplate : origin);
  }
  add("reasoning_content", reasoning, origin);
  return jinja::make_dict(pairs);
}

Json to_json(const std::vector<ChatMessage>& messages) {
  std::vector<Json> items;
  items.reserve(messages.size());
  for (const ChatMessage& message : messages)
    items.push_back(Json::object({{"role", message.role}, {"content", message.content}}));
  return Json::array(items);
}

// The first of two with one name counts.
jinja::Variables variables_for(std::span<const Json> messages, const ChatOptions& options) {
  jinja::List list;
  for (size_t i = 0; i < messages.size(); ++i) {
    list.push_back(message_value(messages[i],
                                 i < kMessagesToldApart ? static_cast<jinja::Origin>(kFirstMessage + i) : kFromCaller));
  }
  jinja::Variables variables = {{"messages", std::move(list)},
                                {"add_generation_prompt", options.add_generation_prompt}};
  if (!options.tools.is_null()) {
    if (!options.tools.is(JsonKind::kArray)) jinja::refuse("the tools must be a list");
    variables.emplace_back("tools", Value::from_json(options.tools, kFromCaller));
  }
  if (!options.variables.is_null()) {
    if (!options.variables.is(JsonKind::kObject)) jinja::refuse("the variables must be an object");
    for (const Json& field : options.variables.fields())
      variables.emplace_back(field.name(), Value::from_json(field, kFromCaller));
  }
  variables.insert(variables.end(), {{"tools", nullptr}, {"documents", nullptr}});
  return variables;
}

}  // namespace

Files find_template_sources(const Files& files, const std::string& where) {
  Files sources;
  for (const auto& [name, file] : {std::pair("default", kTemplateFile), std::pair("tool_use", kToolTemplateFile)}) {
    if (files.contains(file)) sources[name] = files.at(file);
  }
  for (const char* file : {kConfigFile, kProcessorFile}) {
    if (!sources.empty()) break;
    const Json field = json_in(files, file, where)["chat_template"];
    if (field.is(JsonKind::kArray)) {
      for (const Json& item : field.items()) sources[std::string(item["name"].text())] = item["template"].text();
    } else if (!field.is_empty()) {
      sources = field.is(JsonKind::kObject) ? field.named_texts() : Files{{"default", std::string(field.text())}};
    }
  }
  return sources;
}

jinja::Text ChatTemplate::State::render(std::span<const Json> messages, const ChatOptions& options,
                                        const SpecialTokens& others) const {
  jinja::start_budget();
  jinja::Variables variables;
  try {
    variables = variables_for(messages, options);
    for (const SpecialTokens* tokens : {&special_tokens, &others}) {
      for (const auto& [name, token] : *tokens) variables.emplace_back(name, jinja::text_of(token));
    }
  } catch (const InvalidChat& error) {
    jinja::refuse("the conversation: ", error.what());
  }
  return jinja::render(tool_tree && !options.tools.is_null() ? *tool_tree : tree, variables);
}

std::vector<Json> ChatTemplate::State::suited(const Json& messages, const ChatOptions& options,
                                              const SpecialTokens& others) const {
  std::vector<Json> list = checked_messages(messages);
  std::optional<std::vector<Json>> joined = with_joined_parts(list);
  if (!joined) return list;
  try {
    render(list, options, others);
    return list;
  } catch (const InvalidChat&) {
    return std::move(*joined);
  }
}

ChatTemplate::ChatTemplate(std::string_view source, const std::map<std::string, std::string>& special_tokens)
    : state_(std::make_shared<State>(
          State{std::string(source), jinja::parse(source, "chat template"), std::nullopt, special_tokens})) {}

std::vector<std::string> ChatTemplate::file_names() {
  return {kTemplateFile, kToolTemplateFile, kConfigFile, kTokensFile, kProcessorFile};
}

ChatTemplate ChatTemplate::load(const std::string& folder) {
  Files files;
  for (const std::string& name : file_names()) {
    const std::filesystem::path path = std::filesystem::path(folder) / name;
    std::error_code unknown;
    if (exists(symlink_status(path, unknown))) files[name] = read_file(path, kLargestFile);
  }
  const std::optional<ChatTemplate> found = from_files(files, printable(folder));
  if (!found) fail(printable(folder), "there is no chat template in ", kTemplateFile, " or ", kConfigFile);
  return *found;
}

std::optional<ChatTemplate> ChatTemplate::from_files(const std::map<std::string, std::string>& files,
                                                     const std::string& where) {
  const Files sources = find_template_sources(files, where);
  if (sources.empty()) return std::nullopt;
  if (!sources.contains("default")) {
    fail(where, "no chat template is named \"default\"; there are ",
         join(sources, ", ", [](const auto& source) { return quote(source.first); }));
  }
  const auto state = std::make_shared<State>();
  state->source = sources.at("default");
  state->tree = jinja::parse(state->source, where + ": chat template");
  if (const auto tools = sources.find("tool_use"); tools != sources.end()) {
    state->source += tools->second;
    state->tool_tree = jinja::parse(tools->second, where + ": chat template \"tool_use\"");
  }
  const Json config = json_in(files, kConfigFile, where);
  read_special_tokens(config, state->special_tokens);
  if (!config.has("added_tokens_decoder"))
    read_special_tokens(json_in(files, kTokensFile, where), state->special_tokens);
  return ChatTemplate(state);
}

std::string ChatTemplate::render(const Json& messages, const ChatOptions& options) const {
  return jinja::utf8_of(state_->render(state_->suited(messages, options, {}), options, {}));
}

std::string ChatTemplate::render(const std::vector<ChatMessage>& messages, const ChatOptions& options) const {
  return render(to_json(messages), options);
}

std::vector<int64_t> ChatTemplate::encode(const Tokenizer& tokenizer, const Json& messages,
                                          const ChatOptions& options) const {
  const std::vector<Json> list = state_->suited(messages, options, tokenizer.special_tokens());
  return Prompt(tokenizer, state_->render(list, options, tokenizer.special_tokens()), list, state_->source).ids();
}

std::vector<int64_t> ChatTemplate::encode(const Tokenizer& tokenizer, const std::vector<ChatMessage>& messages,
                                          const ChatOptions& options) const {
  return encode(tokenizer, to_json(messages), options);
}

}  // namespace wick::data
