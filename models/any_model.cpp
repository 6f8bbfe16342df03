// Tells the kind of a model from its config.json, and loads it.
#include "models/any_model.h"

#include "formats/folder.h"
#include "formats/origin.h"
#include "models/build.h"
#include "runtime/join.h"
#include "wick/models/peft.h"

namespace wick::models {
namespace {

Task task_of(hub::Repository& repository) {
  if (repository.gguf_name()) return Task::kGenerate;
  const Json config = read_model_config(repository);
  const Architectures rows = all_architectures();
  if (const Architecture* row = find_architecture(config, rows)) return row->task;
  // timm's files have no model_type.
  if (!config.has("model_type") || config["model_type"].text() == kImageClassifierType) return Task::kClassifyImages;
  fail(config.where(), "the architecture ", quote(config["model_type"].text()),
       " is not among wick's: ", join(rows, ", ", [](const Architecture& row) { return row.model_type; }));
}

Task task_of_adapter(hub::Repository& adapter) {
  const AdapterBase base = read_adapter_base(adapter);
  if (!base.name.empty() && base.task_type == "CAUSAL_LM") return Task::kGenerate;
  std::optional<hub::Repository> other = open_base(adapter);
  return task_of(other ? *other : adapter);
}

}  // namespace

const Kind& kind_of(hub::Repository& repository) {
  const bool is_adapter = !repository.optional_file(kConfigFile) && repository.optional_file(kAdapterConfigFile);
  return *std::ranges::find(kKinds, is_adapter ? task_of_adapter(repository) : task_of(repository), &Kind::task);
}

AnyModel load_any(hub::Repository& repository, const LanguageModelOptions& options) {
  const Kind& kind = kind_of(repository);
  if (!kind.takes_weights && options.weights.value_or(kFloat32) != kFloat32)
    fail(printable(repository.folder()), kind.noun, " cannot hold its weights as ", *options.weights);
  switch (kind.task) {
    case Task::kGenerate: return LanguageModel::load(repository, options);
    case Task::kEncode:
      return TextEncoder::load(
          repository, {.weights = options.weights, .device = options.device, .own_adapter = options.own_adapter});
    case Task::kTranscribe: return Transcriber::load(repository, {options.weights, options.device});
    case Task::kClassifyImages: return ImageClassifier::load(repository, {options.weights, options.device});
    default:
      if (!repository.is_local()) repository.file(kWeightsFile);
      return Inflector::load(repository.folder(), options.device);
  }
}

nn::Module& network_of(AnyModel& model) {
  return std::visit([](auto& any) -> nn::Module& { return any.network(); }, model);
}

}  // namespace wick::models
