// `wick generate` and `wick tokenize`.
#include "cli/generate.h"

#include <chrono>

#include "cli/flags.h"
#include "cli/model.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "formats/folder.h"
#include "formats/origin.h"
#include "runtime/file.h"
#include "runtime/join.h"

namespace wick::cli {
namespace {

using models::Completion;

Json json_of(const std::vector<int64_t>& ids) { return Json::array({ids.begin(), ids.end()}); }

// Times the steps after the first token, which had to wait for the prompt to be read.
class Speedometer {
 public:
  void count() {
    last_ = Clock::now();
    if (tokens_++ == 0) first_ = last_;
  }
  double first_token_seconds() const { return std::chrono::duration<double>(first_ - start_).count(); }
  // The first token of each sequence may come from that same step.
  double tokens_per_second(int64_t sequences) const {
    if (tokens_ == 0) return 0;
    if (tokens_ <= sequences)
      return static_cast<double>(tokens_) / std::chrono::duration<double>(last_ - start_).count();
    return static_cast<double>(tokens_ - sequences) / std::chrono::duration<double>(last_ - first_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
  Clock::time_point first_ = start_;
  Clock::time_point last_;
  int64_t tokens_ = 0;
};

// Prints the prompts' completions in their order, each as soon as those before it are whole.
class Streamer {
 public:
  explicit Streamer(size_t count) : waiting_(count), ended_(count) {}

  void add(const models::Piece& piece) {
    waiting_[piece.sequence] += as_lines(piece.text);
    ended_[piece.sequence] = piece.finish != models::Finish::kNotYet;
    for (; current_ < waiting_.size(); ++current_) {
      print(std::exchange(waiting_[current_], ""));
      if (!ended_[current_]) break;
      print(current_ + 1 < waiting_.size() ? "\n\n---\n\n" : "\n");
    }
  }

 private:
  std::vector<std::string> waiting_;
  std::vector<bool> ended_;
  size_t current_ = 0;
};

int run_generate(const Arguments& arguments) {
  std::vector<std::string> prompts = arguments.prompts;
  for (const std::string& path : arguments.inputs) prompts.push_back(data::read_plain_text(input_path(path)));
  if (prompts.empty()) throw UsageError("--prompt or --prompt-file is required");
  const models::LanguageModel model = open_language_model(arguments);
  const models::GenerateOptions options = generation_options(arguments);

  Streamer streamer(prompts.size());
  Speedometer speed;
  const std::vector<Completion> completions =
      models::generate(model, prompts, options, [&](const models::Piece& piece) {
        if (piece.token) speed.count();
        if (!arguments.json) streamer.add(piece);
      });
  std::vector<Json> all;
  for (const Completion& completion : completions) {
    all.push_back(Json::object(fields_of(completion)));
    note_full_context(completion, options.max_tokens, model);
  }
  const auto says_nothing = [](const Completion& completion) {
    return completion.finish == models::Finish::kStop && completion.text.find_first_not_of(" \n") == std::string::npos;
  };
  if (model.has_chat_template() && std::any_of(completions.begin(), completions.end(), says_nothing))
    print_note("the model added nothing to the text; it has a chat template, so try `wick chat MODEL --prompt TEXT`");
  if (!arguments.json) return kSuccess;
  Fields fields = fields_of(completions[0]);
  fields.insert(fields.end(), {{"completions", Json::array(all)},
                               {"tokens_per_second", speed.tokens_per_second(std::ssize(prompts))},
                               {"first_token_seconds", speed.first_token_seconds()}});
  print(Json::object(fields).line());
  return kSuccess;
}

std::vector<int64_t> chat_ids(hub::Repository& repository, const data::Tokenizer& tokenizer, const std::string& path) {
  const data::ChatTemplate chat = load_chat_template(repository);
  const data::Conversation conversation = data::read_conversation(path);
  return chat.encode(tokenizer, conversation.messages, conversation.options);
}

int run_tokenize(const Arguments& arguments, bool is_chat) {
  ProgressDisplay display;
  hub::Repository named(arguments.model, display.hub_options());
  const bool uses_base = !named.optional_file(kTokenizerFile) && named.optional_file(kAdapterConfigFile);
  std::optional<hub::Repository> base = uses_base ? open_base(named) : std::nullopt;
  hub::Repository& repository = base ? *base : named;
  const data::Tokenizer tokenizer = load_tokenizer(repository);
  const std::string path = input_path(arguments.data_path.empty() ? "-" : arguments.data_path);
  const std::vector<int64_t> ids = is_chat ? chat_ids(repository, tokenizer, path) : tokenizer.encode(read_file(path));
  print(arguments.json ? Json::object({{"tokens", json_of(ids)}}).line() : join(ids, " ") + '\n');
  return kSuccess;
}

}  // namespace

models::GenerateOptions generation_options(const Arguments& arguments) {
  models::GenerateOptions options = arguments.generate;
  options.temperature = arguments.temperature.value_or(arguments.asks_for_sampling ? 1 : 0);
  return options;
}

Fields fields_of(const Completion& completion) {
  return {{"text", completion.text},
          {"tokens", json_of(completion.tokens)},
          {"prompt_tokens", completion.prompt_tokens},
          {"finish_reason", completion.finish == models::Finish::kStop ? "stop" : "length"}};
}

bool note_full_context(const Completion& completion, int64_t max_tokens, const models::LanguageModel& model) {
  if (completion.finish != models::Finish::kLength || std::ssize(completion.tokens) >= max_tokens) return false;
  print_note(concat("stopped after ", completion.tokens.size(), " tokens, as the model's context of ",
                    model.config().context, " is full"));
  return true;
}

void predict(models::LanguageModel& /*model*/, const Arguments& /*arguments*/) {
  throw UsageError("this is a language model: run it with `wick generate MODEL --prompt TEXT`");
}

void declare_generate(Command& parent, Arguments& arguments) {
  Command& command = parent.add_command("generate", "Continue a text with a language model", run_generate);
  command.add_path("MODEL", "", "A model's folder or GGUF file, or a Hugging Face id such as openai-community/gpt2",
                   arguments.model);
  command.add_list("--prompt", "TEXT", "The text to continue; repeat it for a batch", arguments.prompts);
  command.add_list("--prompt-file", "FILE", "The same from a file; - is standard input", arguments.inputs);
  command.add("--max-tokens", "N", "The most tokens to add: 128",
              [&](Text text) { arguments.generate.max_tokens = parse_count(text, 0, kLargestCount); });
  add_generation_flags(command, arguments);
}

void add_generation_flags(Command& command, Arguments& arguments) {
  models::GenerateOptions& options = arguments.generate;
  command.add("--temperature", "T", "0 is greedy, and is the default; with any of the next three the default is 1",
              [&](Text text) { arguments.temperature = parse_number(text, 0, 100); });
  const auto add_for_sampling = [&](Text name, Text value_name, Text help, const std::function<void(Text)>& take) {
    command.add(name, value_name, help, [&arguments, take](Text text) {
      take(text);
      arguments.asks_for_sampling = true;
    });
  };
  add_for_sampling("--top-k", "N", "Draw from the N most likely tokens",
                   [&](Text text) { options.top_k = text == "-1" ? 0 : parse_count(text, 0, kLargestCount); });
  add_for_sampling("--top-p", "P", "Draw from the fewest tokens whose probabilities add up to P",
                   [&](Text text) { options.top_p = parse_number(text, 0, 1); });
  add_for_sampling("--seed", "N", "Decides the draws: 0", [&](Text text) { options.seed = parse_seed(text); });
  command.add_list("--stop", "TEXT", "End before this text; it may be repeated", options.stop);
  command.add_switch("--ignore-eos", "Go on after the model's end-of-text token", options.ignore_eos);
  add_adapter_flag(command, arguments);
  add_weights_flag(command, arguments);
  add_decoding_flags(command, arguments);
  add_running_flags(command, arguments);
}

void declare_tokenize(Command& parent, Arguments& arguments) {
  const auto is_chat = std::make_shared<bool>();
  Command& command = parent.add_command("tokenize", "Print the token ids of a text",
                                        [is_chat](const Arguments& given) { return run_tokenize(given, *is_chat); });
  command.add_path(
      "MODEL", "",
      "A folder or a Hugging Face id that has a tokenizer.json or a vocab.txt, an adapter's, or a GGUF file",
      arguments.model);
  command.add_optional_path("FILE", "", "UTF-8 text, taken byte for byte; standard input by default",
                            arguments.data_path);
  command.add_switch("--chat", "FILE is a JSON list of messages: print the ids of the prompt for the next reply",
                     *is_chat);
  add_common_flags(command, arguments);
}

}  // namespace wick::cli
