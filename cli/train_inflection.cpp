// `wick train inflection`.
#include "cli/flags.h"
#include "cli/training.h"

namespace wick::cli {
namespace {

int run_train_inflection(const Arguments& arguments) {
  const data::Corpus train = data::read_corpus(arguments.train_path);
  const data::Corpus dev = data::read_corpus(arguments.dev_path);
  return run_training(arguments, [&](const train::FitOptions& options, ProgressDisplay& /*display*/) {
    return train::fit_inflection(train, dev, options, arguments.inflection);
  });
}

}  // namespace

void declare_train_inflection(Command& parent, Arguments& arguments) {
  Command& command =
      parent.add_command("inflection", "Learn to inflect words: lemma and tags in, form out", run_train_inflection);
  train::InflectionOptions& options = arguments.inflection;
  command.add_path("--train", "FILE", "Rows of lemma, form and tags, or a .src file beside its .tgt",
                   arguments.train_path);
  command.add_path("--dev", "FILE", "Held-out examples, which choose the best model", arguments.dev_path);
  add_training_flags(command, arguments.fit);
  command.add("--preset", "NAME", "small (the default), base or paper", [&](Text text) {
    parse_choice(text, {"small", "base", "paper"});
    options.preset = text;
  });
  command.add("--copy", "WHAT", "spans, to copy those from the lemma, as the small preset does; or nothing",
              [&](Text text) {
                options.copy_spans = parse_choice(text, {"nothing", "spans"}) == 1;
              });
  command.add("--dropout", "P", "The dropout rate", [&](Text text) { options.dropout = parse_share(text); });
  command.add("--label-smoothing", "P", "The share of each target that is spread over all characters",
              [&](Text text) { options.label_smoothing = parse_share(text); });
  add_running_flags(command, arguments);
}

}  // namespace wick::cli
