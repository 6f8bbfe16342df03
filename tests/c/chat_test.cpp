// Conversations through the C API.
#include "wick/models/chat.h"

#include "tests/c/host.h"
#include "tests/support/chat_model.h"

namespace wick::test {
namespace {

TEST_CASE("a chat streams the library's replies, and goes on after a cancelled and a failed one") {
  wick_chat* chat = nullptr;
  CHECK_FAILS(wick_chat_create(twin_of(tiny_model("gpt2")), &chat), WICK_FAILED, "no chat template");
  CHECK_FAILS(wick_chat_create(twin_of(tiny_classifier()), &chat), WICK_MISUSE, "language model");
  const models::LanguageModel model = chat_model(200);
  REQUIRE_OK(wick_chat_create(twin_of(model), &chat));  // it outlives the model's handle
  const std::unique_ptr<wick_chat, void (*)(wick_chat*)> owned(chat, wick_chat_free);
  REQUIRE_OK(wick_chat_add(chat, "system", "Hi"));
  models::Chat twin(model, {{"system", "Hi"}});

  struct Seen {
    std::string text;
    size_t enough = 99;
  } seen;
  const auto on_token = [](void* user, int64_t /*token*/, const char* text, size_t length) {
    Seen& so_far = *static_cast<Seen*>(user);
    return static_cast<int>(so_far.text.append(text, length).size() >= so_far.enough);
  };
  const wick_generate_options options{.size = sizeof options, .on_token = on_token, .user = &seen, .max_tokens = 7};
  char* text = nullptr;
  wick_finish finish = 0;
  REQUIRE_OK(wick_chat_reply(chat, "one", &options, &text, &finish));
  CHECK(Owned(text).get() == seen.text);
  CHECK(seen.text == twin.reply("one", {.max_tokens = 7}).text);
  CHECK(finish == WICK_FINISH_LENGTH);

  seen = {.enough = 2};
  REQUIRE_OK(wick_chat_reply(chat, "two", &options, nullptr, &finish));
  CHECK(seen.text == twin.reply("two", {.max_tokens = 2}).text);
  CHECK(finish == WICK_FINISH_CANCELLED);

  CHECK_FAILS(wick_chat_reply(chat, std::string(150, 'a').c_str(), nullptr, &text, nullptr), WICK_FAILED, "no room");
  CHECK_FAILS(wick_chat_reply(chat, nullptr, nullptr, &text, nullptr), WICK_MISUSE, "message is null");
  CHECK_FAILS(wick_chat_add(chat, "user", "\xFF"), WICK_FAILED, "UTF-8");
  REQUIRE_OK(wick_chat_reply(chat, "three", nullptr, &text, nullptr));
  CHECK(Owned(text).get() == twin.reply("three", {.max_tokens = 1024}).text);
}

}  // namespace
}  // namespace wick::test
