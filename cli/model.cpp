// Loads a model, and applies the flags that suit its kind.
#include "cli/model.h"

#include "cli/progress.h"
#include "formats/folder.h"
#include "formats/gguf/model.h"
#include "models/build.h"
#include "nn/quantized_weights.h"
#include "wick/models/peft.h"

namespace wick::cli {
namespace {

// In the order of models::Task.
constexpr const char* kCommands[] = {"`wick generate` or `wick chat`",
                                     "`wick embed`, or if it has a head with `wick rerank` or `wick predict`",
                                     "`wick predict`", "`wick transcribe`", "`wick predict`"};

void refuse_if(bool given, const char* flag, const char* kind) {
  if (given) throw UsageError(concat(flag, " has no meaning for a model that ", kind));
}

// Beside other models, as in a server, --weights may be meant for those.
void refuse_other_flags(const Arguments& arguments, const models::Kind& kind, bool is_alone) {
  using enum models::Task;
  const bool has_classes = kind.task == kClassifyImages || kind.task == kEncode;
  refuse_if(!has_classes && !arguments.labels_path.empty(), "--labels", kind.action);
  refuse_if(!has_classes && arguments.top, "--top", kind.action);
  refuse_if(kind.task != kInflect && arguments.decode.beam_size.value_or(1) != 1, "--beam", kind.action);
  refuse_if(kind.task != kGenerate && arguments.window, "--window", kind.action);
  refuse_if(!kind.takes_weights && is_alone && arguments.weights, "--weights", kind.action);
  refuse_if(kind.task != kEncode && arguments.max_length, "--max-length", kind.action);
  refuse_if(kind.task != kEncode && !arguments.columns.text.empty(), "--text-column", kind.action);
  refuse_if(kind.task != kEncode && !arguments.columns.label.empty(), "--label-column", kind.action);
}

void check_revision(hub::Repository& source, const hub::Repository& model, ProgressDisplay& display) {
  if (!source.optional_file(kAdapterConfigFile)) return;
  const models::AdapterBase base = models::read_adapter_base(source);
  if (!model.is_local() && base.name == model.id() && !base.revision.empty() && base.revision != model.revision()) {
    display.note(concat("the adapter was trained on ", base.name, '@', printable(base.revision),
                        "; name the adapter alone as the model to run it on that"));
  }
}

models::LanguageModel load_language(hub::Repository& repository, const Arguments& arguments) {
  try {
    return models::LanguageModel::load(
        repository, {arguments.weights, arguments.device, arguments.adapter.empty(), arguments.kv_cache});
  } catch (const Error&) {
    if (gguf::content_at(arguments.model) != "adapter") throw;
    fail(printable(arguments.model), "this is a LoRA adapter, not a model: name its base, and give this as --adapter");
  }
}

models::LanguageModel open_language(hub::Repository& repository, const Arguments& arguments, ProgressDisplay& display) {
  models::LanguageModel model = load_language(repository, arguments);
  if (!arguments.adapter.empty()) {
    hub::Repository source(arguments.adapter, display.hub_options());
    model.load_adapter("default", source);
    check_revision(source, repository, display);
  }
  return model;
}

models::TextEncoder open_encoder(hub::Repository& repository, const Arguments& arguments) {
  return models::TextEncoder::load(
      repository,
      {.weights = arguments.weights,
       .device = arguments.device,
       .adapter = arguments.adapter,
       .labels = arguments.labels_path.empty() ? std::vector<std::string>() : data::read_labels(arguments.labels_path),
       .max_length = arguments.max_length});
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

void require_task(hub::Repository& repository, const Arguments& arguments, models::Task task) {
  const models::Kind& kind = models::kind_of(repository);
  if (kind.task == task) return;
  // This fails for a GGUF file that holds something else, and says what.
  if (const std::optional<std::string> name = repository.gguf_name()) gguf::ModelFile(repository, *name);
  // A config that names no architecture at all is the loader's to report.
  const std::optional<std::string> config = repository.optional_file(kConfigFile);
  if (config && models::find_architecture(Json::read(*config), models::all_architectures()) == nullptr) return;
  throw UsageError(concat(printable(arguments.model), " is ", kind.noun, ": run it with ",
                          kCommands[static_cast<size_t>(kind.task)]));
}

Model open_model(const Arguments& arguments, bool is_alone) {
  check_available(arguments.device);
  ProgressDisplay display;
  hub::Repository repository(arguments.model, display.hub_options());
  const models::Kind& kind = models::kind_of(repository);
  refuse_other_flags(arguments, kind, is_alone);
  if (kind.task == models::Task::kGenerate) return open_language(repository, arguments, display);
  if (kind.task == models::Task::kEncode) return open_encoder(repository, arguments);

  // A convolutional network would refuse the --weights that are meant for the models beside it.
  const bool converts = kind.takes_weights && (is_alone || kind.task != models::Task::kClassifyImages);
  Model model = models::load_any(repository, {converts ? arguments.weights : std::nullopt, arguments.device});
  if (!arguments.labels_path.empty()) {
    auto& classifier = std::get<models::ImageClassifier>(model);
    const std::vector<std::string> names = read_names(arguments.labels_path, classifier.config().num_classes);
    blaming(arguments.labels_path, [&] { classifier.rename_classes(names); });
  }
  if (!arguments.adapter.empty()) {
    nn::Adapters adapters(models::network_of(model));
    hub::Repository source(arguments.adapter, display.hub_options());
    models::load_adapter(adapters, "default", source);
    check_revision(source, repository, display);
    // Merging would turn blocks into floats, so beside them the adapter stays apart.
    if (nn::quantized_weights(models::network_of(model)).empty()) adapters.merge("default");
  }
  return model;
}

models::LanguageModel open_language_model(const Arguments& arguments) {
  ProgressDisplay display;
  hub::Repository repository(arguments.model, display.hub_options());
  require_task(repository, arguments, models::Task::kGenerate);
  return open_language(repository, arguments, display);
}

models::TextEncoder open_text_encoder(const Arguments& arguments) {
  ProgressDisplay display;
  hub::Repository repository(arguments.model, display.hub_options());
  require_task(repository, arguments, models::Task::kEncode);
  return open_encoder(repository, arguments);
}

}  // namespace wick::cli
