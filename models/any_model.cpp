// Tells the kind of a model from its config.json, and loads it.
#include "models/any_model.h"

#include "formats/folder.h"
#include "models/build.h"
#include "models/language/config.h"
#include "wick/models/peft.h"

namespace wick::models {

Kind kind_of(hub::Repository& repository) {
  // Only the adapters of language models name their base.
  if (!repository.optional_file(kConfigFile) && repository.optional_file(kAdapterConfigFile) &&
      !read_adapter_base(repository).name.empty()) {
    return Kind::kLanguageModel;
  }
  if (repository.is_local()) check_model_folder(repository.folder());
  const Json config = Json::read(repository.file(kConfigFile));
  if (find_architecture(config, decoder_architectures()) != nullptr || describes_language_model(config))
    return Kind::kLanguageModel;
  const bool inflects = config.has("model_type") && config["model_type"].text() == kInflectorType;
  return inflects ? Kind::kInflector : Kind::kImageClassifier;
}

AnyModel load_any(hub::Repository& repository, const LanguageModelOptions& options) {
  const Kind kind = kind_of(repository);
  if (kind == Kind::kLanguageModel) return LanguageModel::load(repository, options);
  if (options.weights.value_or(kFloat32) != kFloat32)
    fail(printable(repository.folder()), "only a language model can hold its weights as ", *options.weights);
  if (kind == Kind::kImageClassifier) return ImageClassifier::load(repository, options.device);
  if (!repository.is_local()) repository.file(kWeightsFile);
  return Inflector::load(repository.folder(), options.device);
}

nn::Module& network_of(AnyModel& model) {
  return std::visit([](auto& any) -> nn::Module& { return any.network(); }, model);
}

}  // namespace wick::models
