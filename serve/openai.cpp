// The routes of OpenAI's APIs for completions and chat, and vLLM's for adapters.
#include <ctime>
#include <random>

#include "serve/audio.h"
#include "serve/openai_requests.h"
#include "serve/routes.h"
#include "wick/json.h"

namespace wick::serve {
namespace {

using models::Completion;
using models::Finish;
using Fields = std::vector<std::pair<std::string, Json>>;

uint64_t fresh_number() {
  thread_local std::mt19937_64 engine(std::random_device{}());
  return engine();
}

// A language model, and what is left of a name for one of its adapters.
struct Named {
  Served& served;
  std::string adapter;
};

// "MODEL", "MODEL:ADAPTER", or "ADAPTER" for the first language model.
Named split_name(Repository& repository, const std::string& name) {
  const size_t colon = std::min(name.find(':'), name.size());
  if (Served* served = repository.find(name.substr(0, colon))) {
    if (served->language == nullptr) reject_kind(*served, "a language model");
    return {*served, name.substr(std::min(colon + 1, name.size()))};
  }
  for (Served& served : repository.models) {
    if (served.language != nullptr) return {served, name};
  }
  refuse(kNotFound, "this server has no language model");
}

std::vector<std::pair<std::string, Json>> list_models(Repository& repository) {
  static const int64_t created = std::time(nullptr);
  Fields all;
  for (const Served& served : repository.models) {
    if (served.language == nullptr) continue;
    const std::string prefix = all.empty() ? "" : served.name + ":";
    const auto add = [&](const std::string& id, const Json& parent) {
      all.emplace_back(id, Json::object({{"id", id},
                                         {"object", "model"},
                                         {"created", created},
                                         {"owned_by", "wick"},
                                         {"parent", parent},
                                         {"max_model_len", served.language->context()}}));
    };
    add(served.name, nullptr);
    for (const std::string& adapter : served.language->adapter_names()) {
      const bool is_hidden = repository.find(adapter.substr(0, adapter.find(':'))) != nullptr;  // by a model's name
      add((is_hidden ? served.name + ":" : prefix) + adapter, served.name);
    }
  }
  for (const auto& encoder : list_encoders(repository)) all.push_back(encoder);
  for (const auto& transcriber : list_transcribers(repository)) all.push_back(transcriber);
  return all;
}

// One request for completions or for replies in a chat, from the queue to its last event.
class Completing {
 public:
  Completing(Repository& repository, const HttpRequest& http, bool is_chat)
      : is_chat_(is_chat),
        request_((is_chat ? read_chat_request : read_completion_request)(
            http.body(), fresh_number(),
            [&](const std::string& model) {
              return PromptLimits{repository.options.max_queue,
                                  split_name(repository, model).served.language->context()};
            })),
        named_(split_name(repository, request_.model)),
        counted_(named_.served.metrics()),
        is_gone_(http.is_gone) {
    LanguageService& service = *named_.served.language;
    const std::optional<AdapterSource> adapter = service.find_adapter(named_.adapter);
    if (!adapter) refuse(kNotFound, "The model ", quote(request_.model), " does not exist.");
    running_ = service.start(request_.generate, *adapter, repository.options.max_queue);
    unsent_.resize(running_.sequences);
    for (int64_t i = 0; request_.echo && i < running_.sequences; ++i) {
      const PromptText& prompt = request_.generate.prompts[i / request_.generate.copies];
      unsent_[i].text = prompt.tokens ? service.tokenizer().decode(*prompt.tokens) : prompt.text;
    }
    // Until the first piece is here, a failure can still have its own status.
    pieces_ = running_.ticket->next(is_gone_);
  }

  bool is_streamed() const { return request_.generate.streamed; }

  std::string whole() {
    for (const models::Piece& piece : pieces_) take(piece);
    std::vector<Json> choices;
    choices.reserve(running_.sequences);
    for (int64_t i = 0; i < running_.sequences; ++i) choices.push_back(choice(i));
    counted_.succeed();
    return reply(choices, usage());
  }

  void stream(const SendEvent& send) {
    for (int64_t i = 0; is_chat_ && i < running_.sequences; ++i)
      send(reply({choice(i, {}, {{"role", "assistant"}, {"content", ""}})}, nullptr));
    for (; !pieces_.empty(); pieces_ = running_.ticket->next(is_gone_)) {
      for (const models::Piece& piece : pieces_) {
        Completion& unsent = take(piece);
        // A chat's reason comes in an event of its own, since clients stop reading at it.
        if (is_chat_) unsent.finish = Finish::kNotYet;
        if (!unsent.text.empty() || unsent.finish != Finish::kNotYet) send(reply({choice(piece.sequence)}, nullptr));
        if (!is_chat_ || piece.finish == Finish::kNotYet) continue;
        unsent.finish = piece.finish;
        send(reply({choice(piece.sequence)}, nullptr));
      }
    }
    if (request_.include_usage) send(reply({}, usage()));
    counted_.succeed();
    send("[DONE]");
  }

 private:
  Completion& take(const models::Piece& piece) {
    unsent_[piece.sequence].add(piece);
    tokens_ += piece.token ? 1 : 0;
    if (piece.sequence == 0) cached_tokens_ = piece.cached_tokens;
    return unsent_[piece.sequence];
  }

  // All that a sequence has not sent yet.
  Json choice(int64_t index) {
    const Completion unsent = std::exchange(unsent_[index], {});
    Fields message;
    if (!is_streamed()) message = {{"role", "assistant"}, {"refusal", nullptr}};
    if (!is_streamed() || !unsent.text.empty()) message.emplace_back("content", unsent.text);
    return choice(index, unsent, message);
  }

  Json choice(int64_t index, const Completion& unsent, const Fields& message) const {
    const Json reason = unsent.finish == Finish::kNotYet ? Json(nullptr)
                        : unsent.finish == Finish::kStop ? "stop"
                                                         : "length";
    Fields fields = {{"index", index}, {"logprobs", nullptr}, {"finish_reason", reason}};
    if (is_chat_) {
      fields.emplace_back(is_streamed() ? "delta" : "message", Json::object(message));
    } else {
      fields.emplace_back("text", unsent.text);
    }
    if (request_.return_token_ids)
      fields.emplace_back("token_ids", Json::array({unsent.tokens.begin(), unsent.tokens.end()}));
    return Json::object(fields);
  }

  Json usage() const {
    Fields fields = {{"prompt_tokens", running_.prompt_tokens},
                     {"completion_tokens", tokens_},
                     {"total_tokens", running_.prompt_tokens + tokens_}};
    if (is_chat_) fields.emplace_back("prompt_tokens_details", Json::object({{"cached_tokens", cached_tokens_}}));
    return Json::object(fields);
  }

  std::string reply(const std::vector<Json>& choices, const Json& counts) const {
    const char* kind = !is_chat_ ? "text_completion" : is_streamed() ? "chat.completion.chunk" : "chat.completion";
    return Json::object({{"id", id_},
                         {"object", kind},
                         {"created", created_},
                         {"model", request_.model.empty() ? named_.served.name : request_.model},
                         {"choices", Json::array(choices)},
                         {"usage", counts}})
        .compact();
  }

  bool is_chat_;
  CompletionRequest request_;
  Named named_;
  CountedRequest counted_;
  IsGone is_gone_;
  std::string id_ = (is_chat_ ? "chatcmpl-" : "cmpl-") + (request_.id.empty() ? concat(fresh_number()) : request_.id);
  int64_t created_ = std::time(nullptr);
  LanguageService::Running running_;
  std::vector<models::Piece> pieces_;
  std::vector<Completion> unsent_;
  int64_t tokens_ = 0;
  int64_t cached_tokens_ = 0;
};

HttpReply change_adapter(Repository& repository, const HttpRequest& http, bool load) {
  const AdapterRequest request = read_adapter_request(http.body(), load);
  const auto [served, name] = split_name(repository, request.name);
  if (name.empty()) reject(quote(request.name), " is a model's name, not an adapter's");
  if (load && request.path.empty()) reject("\"lora_path\" is missing");
  if (load)
    served.language->load_adapter(name, request.path, request.replace, http.is_gone, repository.options.max_queue);
  if (!load && !served.language->unload_adapter(name)) refuse(kNotFound, "the adapter ", quote(name), " is not loaded");
  return {concat("Success: LoRA adapter '", printable(request.name), load ? "' added" : "' removed", " successfully."),
          "text/plain; charset=utf-8"};
}

}  // namespace

void reject_kind(const Served& served, std::string_view needed) {
  const char* route = served.language != nullptr ? "/v1/completions or /v1/chat/completions"
                      : transcribes(served)      ? "/v1/audio/transcriptions"
                                                 : encoder_route(served);
  reject(quote(served.name), " is not ", needed, ": ask it at ",
         route != nullptr ? route : concat("/v2/models/", served.name, "/infer"));
}

HttpReply route_openai(Repository& repository, const HttpRequest& request) {
  const std::string& path = request.path;
  if (path == "/v1/completions" || path == "/v1/chat/completions") {
    require_method(request, "POST");
    const auto completing = std::make_shared<Completing>(repository, request, path == "/v1/chat/completions");
    if (!completing->is_streamed()) return {completing->whole()};
    return {.events = [completing](const SendEvent& send) { completing->stream(send); }};
  }
  if (path == "/v1/load_lora_adapter" || path == "/v1/unload_lora_adapter") {
    require_method(request, "POST");
    return change_adapter(repository, request, path == "/v1/load_lora_adapter");
  }
  if (path != "/v1/models" && !path.starts_with("/v1/models/")) refuse(kNotFound, "there is no route ", quote(path));

  require_method(request, "GET");
  std::vector<Json> all;
  for (const auto& [id, model] : list_models(repository)) {
    if (path == "/v1/models/" + id) return {model.compact()};
    all.push_back(model);
  }
  if (path != "/v1/models")
    refuse(kNotFound, "The model ", quote(path.substr(path.find('/', 4) + 1)), " does not exist.");
  return {Json::object({{"object", "list"}, {"data", Json::array(all)}}).compact()};
}

}  // namespace wick::serve
