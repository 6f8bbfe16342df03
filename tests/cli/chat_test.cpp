// `wick chat` and `wick tokenize --chat`, as a user runs them.
#include "wick/models/chat.h"

#include <fcntl.h>
#include <unistd.h>

#include "runtime/descriptor.h"
#include "tests/cli/command.h"
#include "tests/support/chat_model.h"
#include "tests/support/check.h"

namespace wick::test {
namespace {

TEST_CASE("chat answers a prompt, or each line of its input") {
  const TempDir folder;
  save_chat_model(folder.path(), 100);
  models::Chat chat(models::LanguageModel::load(folder.path()), {{"system", "Hi"}});
  const models::Completion first = chat.reply("café", {.max_tokens = 5});
  const models::Completion second = chat.reply("[and]", {.max_tokens = 5});

  const Words command = {"chat", folder.path(), "--system", "Hi", "--max-tokens", "5"};
  const Json once = Json::parse(run(command + Words{"--prompt", "café", "--temperature", "0", "--json"}).output);
  CHECK(once["text"] == first.text);
  CHECK(once["tokens"].integers(0, 256) == first.tokens);
  CHECK(run(command, {.input = "\uFEFFcafé\r\n\r\n[and]"}).output == first.text + "\n" + second.text + "\n");

  const Outcome full = run(command, {.input = "café\n" + std::string(70, 'a') + "\n"});
  check_outcome(full, 1, "no room for a reply");
  CHECK(full.output == first.text + "\n");
  check_outcome(run(command, {.input = "a\r\nb\r\xFF\n"}), 1, "line 3 is not UTF-8");
  check_outcome(run(command), 2, "no message");
  check_outcome(run(command + Words{"Hello"}), 2, "goes after --prompt");
  CHECK(run(command, {.input = std::string("\377\376c\0a\0f\0\351\0\r\0\n\0", 14)}).output == first.text + "\n");

  const std::string messages = folder.write("messages.json", R"([{"role": "user", "content": "a"}])");
  CHECK(run({"tokenize", folder.path(), messages, "--chat"}).output ==
        "117 115 101 114 58 97 256 97 115 115 105 115 116 97 110 116 58\n");
  const TempDir adapter;
  adapter.write("adapter_config.json",
                Json::object({{"peft_type", "LORA"}, {"base_model_name_or_path", folder.path()}}).compact());
  CHECK(run({"tokenize", adapter.path(), messages, "--chat"}).output ==
        run({"tokenize", folder.path(), messages, "--chat"}).output);
  const std::string misspelt = folder.write("chats.jsonl", R"({"messages": [{"role": "User ", "content": "a"}]})");
  check_outcome(run({"tokenize", folder.path(), misspelt, "--chat"}), 1, R"(the role "User "; write "user")");
  check_outcome(run({"eval", folder.path(), "--data", misspelt}), 1, R"(the role "User "; write "user")");
}

TEST_CASE("chat and generate point to each other") {
  const TempDir folder;
  reciting("").save(folder.path());
  check_outcome(run({"chat", folder.path(), "--prompt", "?"}), 1, "wick generate");
  CHECK(run({"generate", folder.path(), "--prompt", "?"}).errors.empty());
  folder.write("chat_template.jinja", kChatTemplate);
  check_outcome(run({"generate", folder.path(), "--prompt", "?"}), 0, "wick chat");
}

TEST_CASE("chat escapes what would steer a terminal") {
  const TempDir folder;
  save_reciting_chat_model(folder.path(), "a\x1B[2Jb");
  const Descriptor screen(posix_openpt(O_RDWR | O_NOCTTY));
  if (!screen || grantpt(screen.get()) != 0 || unlockpt(screen.get()) != 0) return skip("there is no pseudo-terminal");
  const Descriptor terminal(open(ptsname(screen.get()), O_WRONLY | O_NOCTTY));
  REQUIRE(run({"chat", folder.path(), "--prompt", "?"}, {.output = terminal.get()}).status == 0);
  std::string shown;
  for (char byte = 0; byte != '\n' && read(screen.get(), &byte, 1) == 1;) shown += byte;
  CHECK(contains(shown, "[2Jb"));
  CHECK_FALSE(contains(shown, "\x1B"));
}

}  // namespace
}  // namespace wick::test
