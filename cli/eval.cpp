// `wick eval`: a model's accuracy on examples whose answers are known.
#include "cli/model.h"
#include "cli/output.h"
#include "models/json.h"
#include "runtime/fail.h"
#include "runtime/quote.h"

namespace wick::cli {
namespace {

models::Accuracy evaluate(models::Inflector& model, const Arguments& arguments) {
  const std::string path = arguments.data_path == "-" ? "/dev/stdin" : arguments.data_path;
  return model.evaluate(data::read_corpus(path), arguments.decode);
}

// Of a data set in parts, the one that training has had least to do with is scored.
models::Accuracy evaluate(models::ImageClassifier& model, const Arguments& arguments) {
  const data::ImageSplits splits = data::read_image_splits(arguments.data_path);
  for (const std::string& note : splits.notes) print_note(note);
  const data::ImageDataset& part = splits.test ? *splits.test : splits.dev ? *splits.dev : *splits.train;
  if (part.path() != arguments.data_path) print_note(concat("scoring ", printable(part.path())));
  return model.evaluate(part);
}

}  // namespace

int run_eval(const Arguments& arguments) {
  Model any_model = open_model(arguments);
  const models::Accuracy accuracy = std::visit([&](auto& model) { return evaluate(model, arguments); }, any_model);
  for (const std::string& note : accuracy.notes) print_note(note);

  if (arguments.json) {
    print(Json::object({{"accuracy", accuracy.value()}, {"correct", accuracy.correct}, {"examples", accuracy.examples}})
              .line());
  } else {
    print(concat("accuracy: ", percent(accuracy.value()), " (", accuracy.correct, " of ", accuracy.examples, ")\n"));
  }
  return kSuccess;
}

}  // namespace wick::cli
