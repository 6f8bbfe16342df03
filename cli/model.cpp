// Tells the kind of a model from its config.json, and loads it.
#include "cli/model.h"

#include <algorithm>

#include "cli/progress.h"
#include "models/folder.h"

namespace wick::cli {
namespace {

void refuse_if(bool given, const char* flag, const char* kind) {
  if (given) throw UsageError(concat(flag, " has no meaning for a model that ", kind));
}

models::Inflector open_inflector(hub::Repository& repository, const Arguments& arguments) {
  refuse_if(!arguments.labels_path.empty(), "--labels", "inflects words");
  refuse_if(arguments.top.has_value(), "--top", "inflects words");
  if (!repository.is_local()) repository.file(models::kWeightsFile);
  return models::Inflector::load(repository.folder(), arguments.device);
}

models::ImageClassifier open_classifier(hub::Repository& repository, const Arguments& arguments) {
  refuse_if(arguments.decode.beam_size != 1, "--beam", "classifies images");
  models::ImageClassifier model = models::ImageClassifier::load(repository, arguments.device);
  if (!arguments.labels_path.empty()) {
    const std::vector<std::string> names = read_names(arguments.labels_path, model.config().num_classes);
    const std::vector<std::string>& own = model.config().classes;
    if (names != own && std::is_permutation(names.begin(), names.end(), own.begin(), own.end())) {
      fail(printable(arguments.labels_path), "these are the model's own names in another order; leave --labels out");
    }
    model.rename_classes(names);
  }
  return model;
}

}  // namespace

std::vector<std::string> read_names(const std::string& path, size_t count) {
  std::vector<std::string> names = data::read_labels(path);
  if (names.size() != count) {
    fail(printable(path), "there are ", count, " classes, but the file has ", names.size(), " names, from ",
         quote(names.front()), " to ", quote(names.back()));
  }
  return names;
}

Model open_model(const Arguments& arguments) {
  check_available(arguments.device);
  ProgressDisplay display;
  hub::Repository repository(arguments.model, display.hub_options());
  if (repository.is_local()) models::check_model_folder(repository.folder());
  const JsonFile config(repository.file(models::kConfigFile));
  if (config.has("model_type") && config.text("model_type") == models::kInflectorType) {
    return open_inflector(repository, arguments);
  }
  return open_classifier(repository, arguments);
}

}  // namespace wick::cli
