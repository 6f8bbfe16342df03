// `wick train text`.
#include <memory>

#include "cli/flags.h"
#include "cli/model.h"
#include "cli/training.h"
#include "wick/train/text.h"

namespace wick::cli {
namespace {

int run_train_text(const Arguments& arguments, train::TextOptions text) {
  const data::LabelledTexts train = read_examples(arguments.data_path, arguments);
  std::optional<data::LabelledTexts> dev;
  if (!arguments.dev_path.empty()) dev = read_examples(arguments.dev_path, arguments);
  return run_training(arguments, [&](const train::FitOptions& options, ProgressDisplay& display) {
    text.weights = arguments.weights;
    text.max_length = arguments.max_length;
    text.hub = display.hub_options();
    return train::fit_text(train, dev, options, text);
  });
}

}  // namespace

data::LabelledTexts read_examples(const std::string& path, const Arguments& arguments) {
  data::LabelledTexts examples = data::read_labelled_texts(input_path(path), arguments.columns);
  for (const std::string& note : examples.notes) print_note(note);
  return examples;
}

void add_column_flags(Command& command, Arguments& arguments) {
  command.add("--text-column", "NAME", "The column or field with the texts, unless it has a usual name",
              [&](Text text) { arguments.columns.text = text; });
  command.add("--label-column", "NAME", "The same for their labels",
              [&](Text text) { arguments.columns.label = text; });
}

void declare_train_text(Command& parent, Arguments& arguments) {
  const auto held = std::make_shared<train::TextOptions>();
  train::TextOptions& options = *held;
  Command& command = parent.add_command("text", "Learn to sort texts into classes",
                                        [held](const Arguments& given) { return run_train_text(given, *held); });
  command.add_path("--model", "MODEL", "The encoder to start from: a folder, or a Hugging Face id", options.model);
  command.add_path("--data", "FILE", "Texts and their labels, as CSV, TSV or JSON Lines", arguments.data_path);
  command.add_optional_path("--dev", "FILE", "Held-out examples, which choose the best model", arguments.dev_path);
  add_column_flags(command, arguments);
  add_training_flags(command, arguments.fit);
  command.add("--holdout", "SHARE", "With no dev set, the share of each class that makes one: 0.1 of large classes",
              [&](Text text) {
                parse_positive(text);
                options.holdout = parse_share(text);
              });
  add_max_length_flag(command, arguments);
  command.add_switch("--lora", "Train an adapter and the head, not all weights; the next four imply it",
                     [&] { options.lora = true; });
  command.add_count("--rank", "The adapter's rank: 8", options.rank);
  command.add("--alpha", "A", "The adapter counts alpha / rank times; twice the rank by default",
              [&](Text text) { options.alpha = parse_positive(text); });
  command.add("--targets", "NAMES", "The modules to adapt, with commas, or all-linear; by default PEFT's",
              [&](Text text) { options.targets = text; });
  add_weights_flag(command, arguments);
  add_running_flags(command, arguments);
}

}  // namespace wick::cli
