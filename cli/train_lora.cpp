// `wick train lora`.
#include "cli/flags.h"
#include "cli/training.h"
#include "formats/gguf/adapter.h"

namespace wick::cli {
namespace {

int run_train_lora(const Arguments& arguments) {
  if (gguf::is_path_for_file(arguments.fit.out))
    throw UsageError("--out is a folder, for the adapter and its checkpoint; for a GGUF file, add --gguf FILE");
  const data::Documents train = data::read_documents(input_path(arguments.data_path));
  std::optional<data::Documents> dev;
  if (!arguments.dev_path.empty()) dev = data::read_documents(arguments.dev_path);
  for (const std::string& note : train.notes) print_note(note);
  for (const std::string& note : dev ? dev->notes : std::vector<std::string>()) print_note(note);
  const auto fit = [&](const train::FitOptions& options, ProgressDisplay& display) {
    train::LoraOptions lora = arguments.lora;
    lora.weights = arguments.weights;
    lora.window = arguments.window;
    lora.hub = display.hub_options();
    return train::fit_lora(train, dev, options, lora);
  };
  return run_training(arguments, fit, Score::kPerplexity);
}

}  // namespace

void declare_train_lora(Command& parent, Arguments& arguments) {
  Command& command =
      parent.add_command("lora", "Fine-tune a language model by training an adapter for it", run_train_lora);
  train::LoraOptions& options = arguments.lora;
  command.add_path("--model", "MODEL",
                   "The base: a folder, a GGUF file, or a Hugging Face id such as openai-community/gpt2",
                   options.model);
  command.add_path("--data", "FILE",
                   R"(Plain text, or JSON Lines with "text", "messages", or "prompt" and "completion")",
                   arguments.data_path);
  command.add_optional_path("--dev", "FILE", "Held-out data, which chooses the best adapter; by default part of --data",
                            arguments.dev_path);
  add_training_flags(command, arguments.fit);
  command.add_count("--window", "Tokens in each example that text is cut into: 128", arguments.window);
  command.add_count("--rank", "The adapter's rank: 8", options.rank);
  command.add("--alpha", "A", "The adapter counts alpha / rank times; twice the rank by default",
              [&](Text text) { options.alpha = parse_positive(text); });
  command.add("--dropout", "P", "The dropout rate of the adapter's input: 0",
              [&](Text text) { options.dropout = parse_share(text); });
  command.add_switch("--rslora", "Divide alpha by the rank's square root", [&] { options.rslora = true; });
  command.add("--targets", "NAMES", "The modules to adapt, with commas, or all-linear; by default PEFT's",
              [&](Text text) { options.targets = {text}; });
  add_weights_flag(command, arguments);
  command.add_switch("--checkpointing",
                     "Save memory by running each layer again in the backward pass; the default for a quantized base",
                     [&] { options.checkpointing = true; });
  command.add_switch("--no-checkpointing", "Turn that off", [&] { options.checkpointing = false; });
  command.add_optional_path("--gguf", "FILE", "At the end, write the best adapter as GGUF too, for llama.cpp",
                            options.gguf);
  add_running_flags(command, arguments);
}

}  // namespace wick::cli
