// `wick generate` and `wick tokenize`.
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
using Fields = std::vector<std::pair<std::string, Json>>;

Json json_of(const std::vector<int64_t>& ids) { return Json::array({ids.begin(), ids.end()}); }

Fields fields_of(const Completion& completion) {
  return {{"text", completion.text},
          {"tokens", json_of(completion.tokens)},
          {"prompt_tokens", completion.prompt_tokens},
          {"finish_reason", completion.finish == models::Finish::kStop ? "stop" : "length"}};
}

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
  models::GenerateOptions options = arguments.generate;
  options.temperature = arguments.temperature.value_or(arguments.asks_for_sampling ? 1 : 0);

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
    if (completion.finish == models::Finish::kLength && std::ssize(completion.tokens) < options.max_tokens) {
      print_note(concat("stopped after ", completion.tokens.size(), " tokens, as the model's context of ",
                        model.config().context, " is full"));
    }
  }
  if (!arguments.json) return kSuccess;
  Fields fields = fields_of(completions[0]);
  fields.insert(fields.end(), {{"completions", Json::array(all)},
                               {"tokens_per_second", speed.tokens_per_second(std::ssize(prompts))},
                               {"first_token_seconds", speed.first_token_seconds()}});
  print(Json::object(fields).line());
  return kSuccess;
}

int run_tokenize(const Arguments& arguments) {
  ProgressDisplay display;
  hub::Repository repository(arguments.model, display.hub_options());
  const data::Tokenizer tokenizer = data::Tokenizer::load(tokenizer_file(repository));
  const std::vector<int64_t> ids =
      tokenizer.encode(read_file(input_path(arguments.data_path.empty() ? "-" : arguments.data_path)));
  print(arguments.json ? Json::object({{"tokens", json_of(ids)}}).line() : join(ids, " ") + '\n');
  return kSuccess;
}

}  // namespace

void predict(models::LanguageModel& /*model*/, const Arguments& /*arguments*/) {
  throw UsageError("this is a language model: run it with `wick generate MODEL --prompt TEXT`");
}

void declare_generate(Command& parent, Arguments& arguments) {
  Command& command = parent.add_command("generate", "Continue a text with a language model", run_generate);
  models::GenerateOptions& options = arguments.generate;
  command.add_path("MODEL", "", "A model's folder, or a Hugging Face id such as openai-community/gpt2",
                   arguments.model);
  command.add_list("--prompt", "TEXT", "The text to continue; repeat it for a batch", arguments.prompts);
  command.add_list("--prompt-file", "FILE", "The same from a file; - is standard input", arguments.inputs);
  command.add("--max-tokens", "N", "The most tokens to add: 128",
              [&](Text text) { options.max_tokens = parse_count(text, 0, kLargestCount); });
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
  add_running_flags(command, arguments);
}

void declare_tokenize(Command& parent, Arguments& arguments) {
  Command& command = parent.add_command("tokenize", "Print the token ids of a text", run_tokenize);
  command.add_path("MODEL", "", "A folder or a Hugging Face id that has a tokenizer.json", arguments.model);
  command.add_optional_path("FILE", "", "UTF-8 text, taken byte for byte; standard input by default",
                            arguments.data_path);
  add_common_flags(command, arguments);
}

}  // namespace wick::cli
