// /v1/chat/completions, and the caches that the server keeps between turns.
#include "wick/models/chat.h"

#include "tests/serve/running.h"
#include "tests/support/chat_model.h"
#include "tests/support/spare_memory.h"
#include "wick/serve/models.h"

namespace wick::test {
namespace {

constexpr const char* kChat = "/v1/chat/completions";
using Messages = std::vector<data::ChatMessage>;

std::string request(const Messages& messages, const std::string& more = "") {
  std::vector<Json> all;
  for (const auto& [role, content] : messages) all.push_back(Json::object({{"role", role}, {"content", content}}));
  return concat(R"({"temperature": 0, "max_tokens": 6, "messages": )", Json::array(all).compact(), more, "}");
}

// What the library answers, with no cache.
std::string alone(const models::LanguageModel& model, Messages messages, const std::string& adapter = "") {
  const std::string last = messages.back().content;
  messages.pop_back();
  return models::Chat(model, messages).reply(last, {.max_tokens = 6, .adapter = adapter}).text;
}

struct Reply {
  std::string text;
  int64_t cached;
  int64_t read;  // of the prompt, as the model counts them
};

Reply ask(const Running& running, const Messages& messages, const std::string& more = "") {
  const int64_t before = running.metric("wick_read_tokens_total");
  const Answer answer = running.post(kChat, request(messages, more));
  REQUIRE_MESSAGE(answer.status == 200, answer.body);
  const Json root = Json::parse(answer.body);
  const Reply reply{std::string(root["choices"].items()[0]["message"]["content"].text()),
                    root["usage"]["prompt_tokens_details"]["cached_tokens"].integer(0, 9999),
                    running.metric("wick_read_tokens_total") - before - 5};
  CHECK(reply.cached + reply.read == root["usage"]["prompt_tokens"].integer(0, 9999));
  return reply;
}

std::vector<Json> events_of(const std::string& body) {
  std::vector<Json> events;
  for (size_t at = 0; (at = body.find("data: {", at)) != std::string::npos; at = body.find('\n', at))
    events.push_back(Json::parse(body.substr(at + 6, body.find('\n', at) - at - 6)));
  return events;
}

TEST_CASE("chat route: replies have OpenAI's form, whole or streamed") {
  const TempDir folder;
  save_reciting_chat_model(folder.path(), "h€llo");
  const Running running(serve::deploy(models::LanguageModel::load(folder.path())));
  const std::string start = R"({"temperature": 0, "messages": [{"role": "user", "content": "?"}])";
  const Answer whole = running.post(kChat, start + R"(, "tools": [], "tool_choice": "auto", "store": false})");
  for (const char* part : {R"("message":{"content":"h€llo","refusal":null,"role":"assistant"})", R"("id":"chatcmpl-)",
                           R"("finish_reason":"stop")", R"("object":"chat.completion")", R"("completion_tokens":8)"})
    check_answer(whole, 200, part);
  check_answer(running.post(kChat, start + R"(, "stop": "lo"})"), 200, R"("content":"h€l")");
  check_answer(running.post(kChat, start + R"(, "max_tokens": 9, "max_completion_tokens": 1})"), 200,
               R"("finish_reason":"length","index":0,"logprobs":null,"message":{"content":"h")");

  const Answer stream =
      running.post(kChat, start + R"(, "n": 2, "stream": true, "stream_options": {"include_usage": true}})");
  CHECK(stream.body.ends_with("data: [DONE]\n\n"));
  const std::vector<Json> events = events_of(stream.body);
  std::string seen[2];
  for (const Json& event : events) {
    CHECK(event["object"] == "chat.completion.chunk");
    for (const Json& choice : event["choices"].items())
      seen[choice["index"].integer(0, 1)] += choice["delta"].compact() + choice["finish_reason"].compact();
  }
  CHECK(seen[0] == R"({"content":"","role":"assistant"}null{"content":"h"}null{"content":"€"}null)"
                   R"({"content":"l"}null{"content":"l"}null{"content":"o"}null{}"stop")");
  CHECK(seen[1] == seen[0]);
  CHECK(events.back()["usage"]["total_tokens"] == 17);
}

TEST_CASE("chat route: content parts and the developer's role are read, and what it lacks is refused by name") {
  const Running running(serve::deploy(chat_model(100)));
  const std::string expected = alone(chat_model(), {{"system", "Be brief"}, {"user", "a\nb"}});
  check_answer(running.post(kChat, R"({"temperature": 0, "max_tokens": 6, "messages": [
      {"role": "developer", "content": "Be brief"},
      {"role": "user", "content": [{"type": "text", "text": "a"}, {"type": "text", "text": "b"}]}]})"),
               200, Json(expected).compact());
  // "user:", 13 bytes that stay text, the end of the turn, and "assistant:"
  check_answer(running.post(kChat, request({{"user", "<|endoftext|>"}})), 200, R"("prompt_tokens":29)");

  const Messages hello = {{"user", "hello"}};
  const std::string bad[][2] = {
      {"{}", "is missing"},
      {R"({"messages": []})", "is empty"},
      {R"({"messages": "hello"})", "messages"},
      {R"({"messages": [{"content": "a"}]})", "role"},
      {R"({"messages": [{"role": "user"}]})", "content"},
      {R"({"messages": [{"role": "user", "content": 5}]})", "content"},
      {R"({"messages": [{"role": "user", "content": [{"type": "image_url", "image_url": {}}]}]})", "image_url"},
      {request({{"robot", "a"}}), "robot"},
      {request({{"user", "rude"}}, R"(, "stream": true)"), "Mind your words"},
      {request({{"user", std::string(80, 'a')}}), "context holds 100"},
      {request({{"user", std::string(300'000, 'a')}}), "bytes is too long"},
      {request(hello, R"(, "tools": [{"type": "function"}])"), "tools"},
      {request(hello, R"(, "tool_choice": "required")"), "tool_choice"},
      {request(hello, R"(, "response_format": {"type": "json_object"})"), "response_format"},
      {request(hello, R"(, "logprobs": true)"), "logprobs"},
      {request(hello, R"(, "max_completion_tokens": 0)"), "max_completion_tokens"}};
  for (const auto& [body, message] : bad) check_answer(running.post(kChat, body), 400, message);
  check_answer(running.post(kChat, request(hello, R"(, "model": "absent")")), 404, "does not exist");
}

TEST_CASE("chat route: a template gets its variables, and the arguments of past tool calls as objects") {
  const TempDir folder;
  save_chat_model(folder.path());
  folder.write("chat_template.jinja",
               "{{ raise_exception(mood ~ messages[0].tool_calls[0].function.arguments.city) }}");
  const Running running(serve::deploy(models::LanguageModel::load(folder.path())));
  const std::string body = R"({"chat_template_kwargs": {"mood": "sunny "}, "messages": [{"role": "assistant",
      "content": null, "tool_calls": [{"function": {"name": "f", "arguments": "{\"city\": \"Oslo\"}"}}]}]})";
  check_answer(running.post(kChat, body), 400, "sunny Oslo");
}

TEST_CASE("chat route: in two chats of ten turns, each turn reads only its new text") {
  const models::LanguageModel model = chat_model();
  const Running running(serve::deploy(chat_model()));
  Messages chats[2] = {{{"system", "shared"}, {"user", "a first one"}}, {{"system", "shared"}, {"user", "the second"}}};
  for (int turn = 0; turn < 10; ++turn) {
    for (Messages& messages : chats) {
      const Reply reply = ask(running, messages);
      CHECK(reply.text == alone(model, messages));
      // The reply's last token, two ends of turns, "user:again" and "assistant:".
      if (turn > 0) CHECK(reply.read == 23);
      messages.insert(messages.end(), {{"assistant", reply.text}, {"user", "again"}});
    }
  }
  // Each has one cache, with room for at most twice its tokens of 256 bytes.
  CHECK(running.metric("wick_kept_cache_bytes") <= 2 * 2 * 300 * 256);

  // Several replies share one reading of the history.
  const int64_t before = running.metric("wick_read_tokens_total");
  check_answer(running.post(kChat, request(chats[0], R"(, "n": 3)")), 200, Json(alone(model, chats[0])).compact());
  CHECK(running.metric("wick_read_tokens_total") - before == 3 * (23 + 5));
  chats[0].back().content = "an edit";
  const Reply edited = ask(running, chats[0]);
  CHECK(edited.read == 23);
  CHECK(edited.text == alone(model, chats[0]));
}

TEST_CASE("chat route: a guess at another client's text shows nothing unless a whole message is right") {
  const Running running(serve::deploy(chat_model()));
  const auto cached = [&](const std::string& text, const std::string& more = "") {
    return ask(running, {{"system", "s"}, {"user", text}}, more).cached;
  };
  const std::string reply = ask(running, {{"system", "s"}, {"user", "my code is 4711"}}).text;
  for (const char* guess : {"zzz", "my code is 9", "my code is 4", "my code is 471"}) CHECK(cached(guess) == 9);
  const Messages answered = {
      {"system", "s"}, {"user", "my code is 4711"}, {"assistant", reply.substr(0, 3) + "\t"}, {"user", "x"}};
  CHECK(ask(running, answered).cached == 40);  // the earlier prompt, and none of its reply
  for (const char* field : {"cache_salt", "prompt_cache_key", "user"}) {
    CHECK(cached("my code is 4711", concat(", \"", field, R"(": "x")")) == 0);
    CHECK(cached("my code is 4711", concat(", \"", field, R"(": "x")")) == 39);
  }

  const Running forgetful(serve::deploy(chat_model(), {.keep_caches = false}));
  for (int i = 0; i < 2; ++i) CHECK(ask(forgetful, answered).cached == 0);
}

TEST_CASE("chat route: a cache serves one adapter, and not its replacement") {
  const TempDir folder;
  const models::LanguageModel model = chat_model();
  for (const char* name : {"a", "b"}) {
    add_random_adapter(model.adapters(), name, {.target_modules = {"k_proj", "v_proj"}}, 0.4);
    model.save_adapter(name, folder.path(name));
  }
  const Running running(serve::deploy(chat_model(), {.adapters = folder.path()}));
  const Messages messages = {{"user", "hello"}};
  const auto cached = [&](const std::string& name, const std::string& adapter) {
    const Reply reply = ask(running, messages, concat(R"(, "model": ")", name, '"'));
    CHECK(reply.text == alone(model, messages, adapter));
    return reply.cached;
  };
  CHECK(alone(model, messages, "a") != alone(model, messages, "b"));
  CHECK(cached("m", "") == 0);
  CHECK(cached("a", "a") == 0);
  CHECK(cached("b", "b") == 0);
  CHECK(cached("m", "") == 20);
  CHECK(cached("a", "a") == 20);
  model.save_adapter("b", folder.path("a"));
  CHECK(cached("a", "b") == 0);
}

TEST_CASE("chat route: kept caches stay within their limit, and give way to whatever needs memory") {
  const auto message = [](char letter, size_t count = 300) { return Messages{{"user", std::string(count, letter)}}; };
  SUBCASE("the limit") {
    constexpr int64_t kLimit = 400'000;
    const Running running(serve::deploy(chat_model(), {.max_cache_bytes = kLimit}));
    const int64_t before = memory_stats().allocated;
    for (char letter = 'a'; letter <= 'f'; ++letter) ask(running, message(letter));
    CHECK(running.metric("wick_kept_cache_bytes") <= kLimit);
    CHECK(memory_stats().allocated - before < 3 * 160'000);
    CHECK(ask(running, message('f')).read == 1);
    CHECK(ask(running, message('a')).cached == 0);
  }
  SUBCASE("a longer chat, or another model") {
    const Running running(serve::deploy(chat_model()));
    const Running other(serve::deploy(chat_model()));
    const std::string expected = alone(chat_model(), message('z', 900));
    for (const Running* asked : {&running, &other}) {
      for (char letter = 'a'; letter <= 'l'; ++letter) ask(running, message(letter));
      const int64_t kept = running.metric("wick_kept_cache_bytes");
      const SpareMemory limit(0);
      CHECK(ask(*asked, message('z', 900)).text == expected);
      if (asked == &other) CHECK(running.metric("wick_kept_cache_bytes") < kept);
    }
  }
}

TEST_CASE("chat route: a request with no max_tokens does not claim its whole context") {
  const Running running(serve::deploy(chat_model(100'000), {.max_cache_bytes = 50'000 * 256}));
  HttpClient first(running.port);
  HttpClient second(running.port);
  for (HttpClient* endless : {&first, &second})
    endless->send(HttpClient::posting(kChat, R"({"temperature": 0, "messages": [{"role": "user", "content": "a"}]})"));
  CHECK(running.reaches("wick_running_sequences", 2));
}

TEST_CASE("chat route: when replies outgrow the cache limit, the latest waits, and both are right") {
  const std::string expected = models::Chat(chat_model(100)).reply("a").text;
  const Running running(serve::deploy(chat_model(100), {.max_cache_bytes = 160 * 256}));
  const Answer answer =
      running.post(kChat, R"({"temperature": 0, "n": 2, "messages": [{"role": "user", "content": "a"}]})");
  const std::vector<Json> choices = Json::parse(answer.body)["choices"].items();
  REQUIRE(choices.size() == 2);
  // The server leaves a place in the context for the last token too.
  for (const Json& choice : choices) CHECK(choice["message"]["content"].text() == expected.substr(0, 100 - 17));
  // Each reads 99 tokens, and the second had read 48 when it gave way: a cache takes room for 32 more.
  CHECK(running.metric("wick_read_tokens_total") == 2 * 99 + 48);
}

}  // namespace
}  // namespace wick::test
