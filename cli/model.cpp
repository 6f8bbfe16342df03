// Loads a model, and applies the flags that suit its kind.
#include "cli/model.h"

#include "cli/progress.h"
#include "formats/folder.h"
#include "wick/models/peft.h"

namespace wick::cli {
namespace {

void refuse_if(bool given, const char* flag, const char* kind) {
  if (given) throw UsageError(concat(flag, " has no meaning for a model that ", kind));
}

void refuse_language_flags(const Arguments& arguments, const char* kind) {
  refuse_if(arguments.weights.has_value(), "--weights", kind);
  refuse_if(arguments.window.has_value(), "--window", kind);
}

void add_adapter(nn::Adapters& adapters, const hub::Repository& model, const Arguments& arguments,
                 ProgressDisplay& display) {
  hub::Repository source(arguments.adapter, display.hub_options());
  models::load_adapter(adapters, "default", source);
  const models::AdapterBase base = models::read_adapter_base(source);
  if (!model.is_local() && base.name == model.id() && !base.revision.empty() && base.revision != model.revision()) {
    display.note(concat("the adapter was trained on ", base.name, '@', printable(base.revision),
                        "; name the adapter alone as the model to run it on that"));
  }
}

models::LanguageModel open_language(hub::Repository& repository, const Arguments& arguments, ProgressDisplay& display) {
  refuse_if(!arguments.labels_path.empty(), "--labels", "continues text");
  refuse_if(arguments.top.has_value(), "--top", "continues text");
  refuse_if(arguments.decode.beam_size != 1, "--beam", "continues text");
  models::LanguageModel model =
      models::LanguageModel::load(repository, {arguments.weights, arguments.device, arguments.adapter.empty()});
  if (!arguments.adapter.empty()) add_adapter(model.adapters(), repository, arguments, display);
  return model;
}

Model open_inflector(hub::Repository& repository, const Arguments& arguments) {
  refuse_if(!arguments.labels_path.empty(), "--labels", "inflects words");
  refuse_if(arguments.top.has_value(), "--top", "inflects words");
  return models::load_any(repository, {.device = arguments.device});
}

models::ImageClassifier open_classifier(hub::Repository& repository, const Arguments& arguments) {
  refuse_if(arguments.decode.beam_size != 1, "--beam", "classifies images");
  models::ImageClassifier model = models::ImageClassifier::load(repository, arguments.device);
  if (!arguments.labels_path.empty()) {
    const std::vector<std::string> names = read_names(arguments.labels_path, model.config().num_classes);
    blaming(arguments.labels_path, [&] { model.rename_classes(names); });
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

Model open_model(const Arguments& arguments, bool is_alone) {
  check_available(arguments.device);
  ProgressDisplay display;
  hub::Repository repository(arguments.model, display.hub_options());
  const models::Kind kind = models::kind_of(repository);
  if (kind == models::Kind::kLanguageModel) return open_language(repository, arguments, display);

  const bool inflects = kind == models::Kind::kInflector;
  if (is_alone) refuse_language_flags(arguments, inflects ? "inflects words" : "classifies images");
  Model model = inflects ? open_inflector(repository, arguments) : Model(open_classifier(repository, arguments));
  if (!arguments.adapter.empty()) {
    nn::Adapters adapters(models::network_of(model));
    add_adapter(adapters, repository, arguments, display);
    adapters.merge("default");
  }
  return model;
}

models::LanguageModel open_language_model(const Arguments& arguments) {
  ProgressDisplay display;
  hub::Repository repository(arguments.model, display.hub_options());
  return open_language(repository, arguments, display);
}

}  // namespace wick::cli
