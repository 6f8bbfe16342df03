// `wick eval`: a model's accuracy on examples whose answers are known, or a language model's perplexity on text.
#include <cmath>

#include "cli/flags.h"
#include "cli/model.h"
#include "cli/output.h"
#include "runtime/fail.h"
#include "runtime/quote.h"
#include "wick/json.h"

namespace wick::cli {
namespace {

models::Accuracy evaluate(models::Inflector& model, const Arguments& arguments) {
  return model.evaluate(data::read_corpus(input_path(arguments.data_path)), arguments.decode);
}

// Of a data set in parts, the one that training has had least to do with is scored.
models::Accuracy evaluate(models::ImageClassifier& model, const Arguments& arguments) {
  const data::ImageSplits splits = data::read_image_splits(arguments.data_path);
  for (const std::string& note : splits.notes) print_note(note);
  const data::ImageDataset& part = splits.test ? *splits.test : splits.dev ? *splits.dev : *splits.train;
  if (part.path() != arguments.data_path) print_note(concat("scoring ", printable(part.path())));
  return model.evaluate(part);
}

models::Perplexity evaluate(models::LanguageModel& model, const Arguments& arguments) {
  const data::Documents documents = data::read_documents(input_path(arguments.data_path));
  for (const std::string& note : documents.notes) print_note(note);
  return model.evaluate(model.tokenize(documents, arguments.window));
}

models::Accuracy evaluate(models::TextEncoder& model, const Arguments& arguments) {
  if (model.config().head != models::HeadKind::kSequence)
    throw UsageError("of the text encoders, only one that classifies whole texts can be scored");
  return model.evaluate(read_examples(arguments.data_path, arguments));
}

models::Accuracy evaluate(models::Transcriber& /*model*/, const Arguments& /*arguments*/) {
  throw UsageError("a speech model cannot be scored: run it with `wick transcribe MODEL AUDIO`");
}

void print_score(const models::Perplexity& score, const Arguments& arguments) {
  if (!std::isfinite(score.value()))
    fail(printable(arguments.model), "the perplexity is not finite, so the weights are damaged");
  print(arguments.json
            ? Json::object({{"perplexity", score.value()}, {"loss", score.loss}, {"tokens", score.tokens}}).line()
            : concat("perplexity: ", fixed(score.value(), 3), " (loss ", fixed(score.loss, 4), " on ", score.tokens,
                     " tokens)\n"));
}

void print_score(const models::Accuracy& accuracy, const Arguments& arguments) {
  for (const std::string& note : accuracy.notes) print_note(note);

  if (arguments.json) {
    print(Json::object({{"accuracy", accuracy.value()}, {"correct", accuracy.correct}, {"examples", accuracy.examples}})
              .line());
  } else {
    print(concat("accuracy: ", percent(accuracy.value()), " (", accuracy.correct, " of ", accuracy.examples, ")\n"));
  }
}

int run_eval(const Arguments& arguments) {
  Model any_model = open_model(arguments);
  std::visit([&](auto& model) { print_score(evaluate(model, arguments), arguments); }, any_model);
  return kSuccess;
}

}  // namespace

void declare_eval(Command& parent, Arguments& arguments) {
  Command& command =
      parent.add_command("eval", "Measure a model's accuracy, or a language model's perplexity", run_eval);
  add_model_flags(command, arguments);
  command.add_path("--data", "PATH", "Examples with their right answers, or text", arguments.data_path);
  add_adapter_flag(command, arguments);
  add_weights_flag(command, arguments);
  command.add_count("--window", "For text: tokens in each piece that it is cut into; the context, up to 1024",
                    arguments.window);
  add_column_flags(command, arguments);
  add_max_length_flag(command, arguments);
  add_running_flags(command, arguments);
}

}  // namespace wick::cli
