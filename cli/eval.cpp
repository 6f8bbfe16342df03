// `wick eval`: a model's accuracy on a file.
#include "cli/commands.h"
#include "cli/output.h"
#include "models/json.h"
#include "runtime/fail.h"

namespace wick::cli {

int run_eval(const Arguments& arguments) {
  models::Inflector model = models::Inflector::load(arguments.model, arguments.device);
  const std::string path = arguments.data_path == "-" ? "/dev/stdin" : arguments.data_path;
  const models::Accuracy accuracy = model.evaluate(data::read_corpus(path), arguments.decode);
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
