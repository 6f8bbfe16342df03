// Tells the kind of a model from its config.json, and loads it.
#include "cli/model.h"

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
    const std::vector<std::string> names = data::read_labels(arguments.labels_path);
    models::blaming(arguments.labels_path, [&] { model.rename_classes(names); });
  }
  return model;
}

}  // namespace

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
