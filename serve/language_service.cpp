// Checks what clients ask of a language model against the limits, and finds their adapters.
#include "serve/language_service.h"

#include <algorithm>

#include "runtime/process_local.h"

namespace wick::serve {
namespace {

constexpr size_t kLongestName = 256;  // and stop string

const LanguageOptions& checked(const LanguageOptions& options, const models::LanguageModel& model) {
  if (options.max_adapters < 1 || options.max_sequences < 1 || options.max_cache_bytes < 1)
    fail("deploy", "max_adapters, max_sequences and max_cache_bytes must be at least 1");
  if (!options.adapters.empty() && model.adapters().is_merged())
    fail("deploy", "a model with a merged adapter can take no others");
  return options;
}

}  // namespace

// NOLINTNEXTLINE(performance-unnecessary-value-param): it is a handle, and the model changes through it
LanguageService::LanguageService(models::LanguageModel model, const LanguageOptions& options)
    : model_(model),
      tokenizer_(model.tokenizer()),
      config_(model.config()),
      default_adapter_(model.adapters().active()),
      own_adapters_(model.adapters().names()),
      folder_(options.adapters),
      engine_(model, checked(options, model), folder_, metrics_) {
  model.network().eval();
}

std::vector<TensorSpec> LanguageService::inputs() const {
  return {{.name = "text_input", .shape = -1, .is_text = true, .max_string_bytes = kMostBytesPerToken * context()},
          {.name = "max_tokens", .shape = 1, .dtype = kInt32, .optional = true},
          {.name = "temperature", .shape = 1, .optional = true},
          {.name = "top_k", .shape = 1, .dtype = kInt32, .optional = true},
          {.name = "top_p", .shape = 1, .optional = true},
          {.name = "seed", .shape = 1, .dtype = kInt64, .optional = true},
          {.name = "stop", .shape = -1, .is_text = true, .optional = true, .max_string_bytes = kLongestName},
          {.name = "adapter", .shape = 1, .is_text = true, .optional = true, .max_string_bytes = kLongestName}};
}

std::vector<TensorSpec> LanguageService::outputs() const {
  return {{.name = "text_output", .shape = -1, .is_text = true}};
}

Values LanguageService::infer(const Values& values) {
  Signature(*this).check_inputs(values);
  return infer(
      values, [] { return false; }, INT32_MAX);
}

Values LanguageService::infer(const Values& values, const IsGone& is_gone, int64_t max_queue) {
  GenerateRequest request{.exact_length = values.contains("max_tokens")};
  const auto read = [&values]<class T>(const char* name, T& option) {
    if (values.contains(name)) option = values.at(name).tensor().item<T>();
  };
  int64_t seed = 0;
  read("max_tokens", request.options.max_tokens);
  read("temperature", request.options.temperature);
  read("top_k", request.options.top_k);
  read("top_p", request.options.top_p);
  read("seed", seed);
  request.options.seed = seed;
  if (values.contains("stop")) request.options.stop = values.at("stop").strings();
  for (const std::string& text : values.at("text_input").strings()) request.prompts.push_back({text});
  const std::string name = values.contains("adapter") ? values.at("adapter").strings()[0] : "";
  const std::optional<AdapterSource> adapter = find_adapter(name);
  if (!adapter) refuse(kNotFound, "there is no adapter ", quote(name));

  std::vector<std::string> texts(request.prompts.size());
  for (const models::Piece& piece : start(request, *adapter, max_queue).ticket->next(is_gone))
    texts[piece.sequence] += piece.text;
  return {{"text_output", texts}};
}

std::optional<AdapterSource> LanguageService::find_adapter(const std::string& name) const {
  if (name.empty()) return AdapterSource{default_adapter_};
  if (std::find(own_adapters_.begin(), own_adapters_.end(), name) != own_adapters_.end()) return AdapterSource{name};
  return folder_.find(name);
}

std::vector<std::string> LanguageService::adapter_names() const {
  std::set<std::string> names(own_adapters_.begin(), own_adapters_.end());
  for (const std::string& name : folder_.names()) names.insert(name);
  return {names.begin(), names.end()};
}

void LanguageService::load_adapter(const std::string& name, const std::string& path, bool replace,
                                   const IsGone& is_gone, int64_t max_queue) {
  if (name.empty() || name.size() > kLongestName)
    reject("an adapter's name must have from 1 to ", kLongestName, " bytes");
  const std::optional<AdapterSource> source = folder_.at(path);
  if (!source) refuse(kNotFound, "the server's folder of adapters has no adapter ", quote(path));
  // A folder may be loaded under its own name once, though it could be used without that.
  const std::optional<AdapterSource> present = find_adapter(name);
  if (present && present->folder.empty())
    reject("the adapter ", quote(name), " is part of the model, and cannot be replaced");
  if (present && !replace && (folder_.is_bound(name) || present->folder != source->folder)) {
    reject("the adapter ", quote(name), " has already been loaded; set load_inplace to replace it");
  }
  engine_.submit({Prompt()}, *source, false, max_queue)->next(is_gone);
  folder_.bind(name, *source);
}

bool LanguageService::unload_adapter(const std::string& name) {
  const std::optional<AdapterSource> source = folder_.find(name);
  const bool was_held = source && engine_.release(*source);
  return folder_.unbind(name) || was_held;
}

std::vector<int64_t> LanguageService::tokens_of(const PromptText& prompt) const {
  if (std::ssize(prompt.text) > kMostBytesPerToken * context()) {
    reject("a prompt of ", prompt.text.size(), " bytes is too long for the model's context of ", context(), " tokens");
  }
  std::vector<int64_t> tokens =
      prompt.tokens ? *prompt.tokens : blaming_request([&] { return tokenizer_.encode(prompt.text); });
  if (tokens.empty() && !config_.bos) reject("the prompt is empty");
  if (tokens.empty()) tokens = {*config_.bos};
  return tokens;
}

std::vector<int64_t> LanguageService::tokens_of(const data::Conversation& chat) const {
  std::vector<int64_t> tokens =
      blaming_request([&] { return model_.chat_template().encode(tokenizer_, chat.messages, chat.options); });
  if (tokens.empty()) reject("the model's chat template makes an empty prompt of these messages");
  return tokens;
}

LanguageService::Running LanguageService::start(const GenerateRequest& request, const AdapterSource& adapter,
                                                int64_t max_queue) {
  models::GenerateOptions options = request.options;
  const int64_t count = request.chat ? 1 : std::ssize(request.prompts);
  Running running{.sequences = count * request.copies};
  if (running.sequences < 1 || running.sequences > max_queue)
    reject("a request must have from 1 to ", max_queue, " sequences, not ", running.sequences);
  if (std::ssize(options.stop) > kMostStops ||
      std::any_of(options.stop.begin(), options.stop.end(),
                  [](const std::string& stop) { return stop.size() > kLongestName; })) {
    reject("there may be ", kMostStops, " stop strings of up to ", kLongestName, " bytes");
  }
  if (request.chat) options.end_tokens = model_.end_of_turn();
  options.is_new_text = request.chat.has_value();
  const auto partition = request.chat ? std::make_shared<const std::string>(request.cache_partition) : nullptr;
  std::vector<Prompt> prompts;
  for (int64_t i = 0; i < count; ++i) {
    const auto shared = std::make_shared<const std::vector<int64_t>>(request.chat ? tokens_of(*request.chat)
                                                                                  : tokens_of(request.prompts[i]));
    const std::vector<int64_t>& tokens = *shared;
    blaming_request([&] { models::check_generation(tokens, options, config_); });
    const int64_t room = context() - std::ssize(tokens);
    if (room < (request.exact_length ? options.max_tokens : 1)) {
      reject(
          "the model's context holds ", context(), " tokens, but the prompt has ", tokens.size(),
          request.exact_length ? concat(" and max_tokens is ", options.max_tokens) : ", which leaves no room for more");
    }
    running.prompt_tokens += std::ssize(tokens);
    for (int64_t copy = 0; copy < request.copies; ++copy) {
      prompts.push_back({shared, options, partition, copy + 1 == request.copies, !request.exact_length});
      prompts.back().options.max_tokens = std::min(options.max_tokens, room);
      prompts.back().options.seed += prompts.size() - 1;
    }
  }
  running.ticket = engine_.submit(std::move(prompts), adapter, request.streamed, max_queue);
  return running;
}

std::shared_ptr<Deployable> deploy(models::LanguageModel model, const LanguageOptions& options) {
  const auto owner =
      std::make_shared<ProcessLocal<LanguageService>>(std::make_unique<LanguageService>(std::move(model), options));
  return {owner, owner->get()};
}

}  // namespace wick::serve
