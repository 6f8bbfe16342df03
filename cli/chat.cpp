// `wick chat`: a conversation with a message in each line of standard input, or one reply to --prompt.
#include "wick/models/chat.h"

#include <unistd.h>

#include <chrono>
#include <iostream>
#include <sstream>

#include "cli/flags.h"
#include "cli/generate.h"
#include "cli/model.h"
#include "cli/output.h"
#include "cli/signals.h"
#include "data/text/text_file.h"
#include "formats/folder.h"
#include "runtime/utf8.h"

namespace wick::cli {
namespace {

struct ChatFlags {
  std::optional<std::string> system;
  std::optional<std::string> prompt;
  int64_t max_tokens = 1024;
};

// Ctrl-C has stopped a reply.
struct Interrupted : std::exception {
  explicit Interrupted(std::string text) : said(std::move(text)) {}
  std::string said;
};

void answer(models::Chat& chat, const models::LanguageModel& model, Text text, const models::GenerateOptions& options,
            bool json) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point start = Clock::now();
  std::optional<std::chrono::duration<double>> first;
  std::string said;
  const models::Completion reply = chat.reply(text, options, [&](const models::Piece& piece) {
    if (!first) first = Clock::now() - start;
    if (!json) print(as_lines(piece.text));
    said += piece.text;
    if (InterruptCatcher::has_caught()) throw Interrupted(said);
  });
  Fields fields = fields_of(reply);
  fields.insert(fields.end(), {{"cached_tokens", reply.cached_tokens},
                               {"first_token_seconds", first.value_or(Clock::duration()).count()}});
  print(json ? Json::object(fields).line() : "\n");
  if (!note_full_context(reply, options.max_tokens, model) && reply.finish == models::Finish::kLength && !json)
    print_note(concat("the reply was cut off at --max-tokens ", options.max_tokens));
}

// UTF-16 and UTF-32 show by the first byte of their mark, and are read whole. UTF-8 is answered a line at a time.
std::optional<std::istringstream> read_wide_input() {
  if (const int first = std::cin.peek(); first != 0xFF && first != 0xFE && first != 0) return {};
  std::ostringstream bytes;
  bytes << std::cin.rdbuf();
  return std::istringstream(data::decode_whole_text(bytes.str(), "standard input"));
}

// Whether there was a line. It ends at LF, CR or both, and is given as soon as the first has come.
bool read_line(std::istream& input, std::string& line, bool& follows_return) {
  line.clear();
  for (char c = 0; input.get(c);) {
    if (std::exchange(follows_return, c == '\r') && c == '\n') continue;
    if (c == '\r' || c == '\n') return true;
    line += c;
  }
  return !line.empty();
}

int run_chat(const Arguments& arguments, const ChatFlags& flags) {
  const models::LanguageModel model = open_language_model(arguments);
  try {
    model.chat_template();
  } catch (const Error& error) {
    fail(printable(arguments.model), error.what(), "\nRun it with `wick generate MODEL --prompt TEXT`.");
  }
  models::Chat chat(model);
  if (flags.system) chat.messages().push_back({"system", *flags.system});
  models::GenerateOptions options = generation_options(arguments);
  options.max_tokens = flags.max_tokens;
  if (flags.prompt) {
    answer(chat, model, *flags.prompt, options, arguments.json);
    return kSuccess;
  }

  const bool is_typed = isatty(STDIN_FILENO) != 0;
  if (is_typed) print_status("Each line is a message. Ctrl-C stops a reply, and Ctrl-D ends the conversation.\n");
  std::optional<std::istringstream> wide = is_typed ? std::nullopt : read_wide_input();
  std::string line;
  bool follows_return = false;
  for (int64_t number = 1;; ++number) {
    if (is_typed) print_status("\n> ");
    if (!read_line(wide ? *wide : std::cin, line, follows_return)) break;
    if (number == 1 && line.starts_with("\uFEFF")) line.erase(0, 3);
    if (line.find_first_not_of(" \t") == std::string::npos) continue;
    try {
      if (!is_utf8(line) || line.find('\0') != std::string::npos)
        throw data::InvalidChat(concat("standard input: line ", number, " is not UTF-8 text"));
      std::optional<InterruptCatcher> catcher;
      if (is_typed) catcher.emplace();
      answer(chat, model, line, options, arguments.json);
      ++options.seed;
    } catch (const Interrupted& reply) {
      chat.messages().insert(chat.messages().end(), {{"user", line}, {"assistant", reply.said}});
      ++options.seed;
      print_status("\nThe reply was stopped, and stays in the conversation as far as it came.\n");
    } catch (const Error& error) {
      // Whoever types can try another message. A script's later lines would build on the one that was left out.
      if (!is_typed) throw;
      print_error(concat(error.what(), "\nThe conversation is as it was before this message."));
    }
  }
  if (is_typed) print_status("\n");
  if (!is_typed && chat.messages().size() < 2)
    throw UsageError("there is no --prompt, and standard input has no message");
  return kSuccess;
}

}  // namespace

void declare_chat(Command& parent, Arguments& arguments) {
  const auto flags = std::make_shared<ChatFlags>();
  Command& command = parent.add_command("chat", "Talk with an instruct model",
                                        [flags](const Arguments& given) { return run_chat(given, *flags); });
  command.add_path("MODEL", "",
                   "A model's folder or GGUF file, or a Hugging Face id such as HuggingFaceTB/SmolLM2-135M-Instruct",
                   arguments.model);
  command.add("--system", "TEXT", "The system message; by default the model's own",
              [flags](Text text) { flags->system = text; });
  command.add("--prompt", "TEXT", "Answer this once, instead of each line of standard input",
              [flags](Text text) { flags->prompt = text; });
  command.add("--max-tokens", "N", "The most tokens in a reply: 1024",
              [flags](Text text) { flags->max_tokens = parse_count(text, 0, kLargestCount); });
  add_generation_flags(command, arguments);
}

}  // namespace wick::cli
