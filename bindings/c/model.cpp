// Loads and saves the C API's models and their adapters.
#include "bindings/c/model.h"

#include "formats/folder.h"
#include "formats/gguf/adapter.h"
#include "runtime/join.h"
#include "train/lora_targets.h"
#include "wick/models/peft.h"

namespace wick::c {
namespace {

const char* describe(wick_model_kind kind) { return models::kKinds[kind - 1].noun; }

// Null unless the model keeps adapters itself.
nn::Adapters* own_adapters(models::AnyModel& model) {
  const auto find = [](auto& any) -> nn::Adapters* {
    if constexpr (requires { any.adapters(); }) return &any.adapters();
    return nullptr;
  };
  return std::visit(find, model);
}

}  // namespace

std::optional<WeightType> read_weights(const wick_model_options& options) {
  if (options.weight_type == nullptr || *options.weight_type == '\0')
    return options.weights == 0 ? std::nullopt
                                : std::optional<WeightType>(read_dtype(options.weights, "options->weights"));
  if (options.weights != 0) misuse("options has both weights and a weight_type");
  const std::optional<WeightType> type = find_weight_type(options.weight_type);
  if (!type)
    misuse("options->weight_type is ", quote(options.weight_type), ", not one of ", join(weight_types(), ", "));
  return type;
}

Model::Model(models::AnyModel model) : model_(std::move(model)), device_(network().parameters().at(0).device()) {
  if (own_adapters(model_) == nullptr) adapters_.emplace(network());
}

wick_model_kind Model::kind() const { return static_cast<wick_model_kind>(model_.index() + 1); }

nn::Module& Model::network() { return models::network_of(model_); }

nn::Adapters& Model::adapters() { return adapters_ ? *adapters_ : *own_adapters(model_); }

void Model::expect(wick_model_kind needed) const {
  if (kind() != needed) misuse("this is for ", describe(needed), ", but the model is ", describe(kind()));
}

models::Inflector& Model::inflector() {
  expect(WICK_INFLECTOR);
  return std::get<models::Inflector>(model_);
}

models::ImageClassifier& Model::classifier() {
  expect(WICK_IMAGE_CLASSIFIER);
  return std::get<models::ImageClassifier>(model_);
}

models::LanguageModel& Model::language() {
  expect(WICK_LANGUAGE_MODEL);
  return std::get<models::LanguageModel>(model_);
}

models::TextEncoder& Model::encoder() {
  expect(WICK_TEXT_ENCODER);
  return std::get<models::TextEncoder>(model_);
}

models::Transcriber& Model::transcriber() {
  expect(WICK_TRANSCRIBER);
  return std::get<models::Transcriber>(model_);
}

void Model::save(const std::string& folder) {
  if (!adapters().names().empty()) {
    if (adapters().active().empty())
      fail("save", "the model has adapters, but none is active: activate one, or remove them");
    adapters().merge(adapters().active());
  }
  try {
    std::visit([&](const auto& any) { any.save(folder); }, model_);
  } catch (...) {
    adapters().unmerge();
    throw;
  }
  adapters().unmerge();
}

const char* Model::keep_label(const models::ClassProbability& found) {
  return labels_.try_emplace(found.index, found.label).first->second.c_str();
}

Turn::Turn(const wick_model* handle) : Turn(given(handle, "model")->model) {}

Turn::Turn(std::shared_ptr<Model> model) : model_(std::move(model)) {
  if (model_->user_ == std::this_thread::get_id()) misuse("a callback must not use the model that called it");
  model_->mutex_.lock();
  model_->user_ = std::this_thread::get_id();
}

Turn::~Turn() {
  model_->user_ = std::thread::id();
  model_->mutex_.unlock();
}

}  // namespace wick::c

using namespace wick;
using namespace wick::c;

wick_status wick_model_load(const char* source, const wick_model_options* options, wick_model** model) {
  return call([&] {
    wick_model*& made = result(model, "model");
    const wick_model_options own = read_sized(options);
    models::LanguageModelOptions place{read_weights(own), read_device(own.device)};
    if (own.kv_cache != 0) place.kv_cache = read_dtype(own.kv_cache, "options->kv_cache");
    check_available(place.device);
    hub::Repository repository(given(source, "source"));
    made = new wick_model{std::make_shared<Model>(models::load_any(repository, place))};
  });
}

wick_status wick_model_get_info(const wick_model* model, wick_model_info* info) {
  return call([&] {
    Model& any = *given(model, "model")->model;  // these facts never change, so this takes no turn
    wick_model_info facts{.kind = any.kind()};
    if (facts.kind == WICK_LANGUAGE_MODEL) {
      facts.vocab_size = any.language().config().vocab_size;
      facts.context = any.language().config().context;
    } else if (facts.kind == WICK_TEXT_ENCODER) {
      const models::TextEncoderConfig& config = any.encoder().config();
      facts.vocab_size = config.vocab_size;
      facts.context = config.context;
      facts.classes = std::ssize(config.labels);
      facts.dimensions = config.dimensions;
    } else if (facts.kind == WICK_IMAGE_CLASSIFIER) {
      const models::ImageClassifierConfig& config = any.classifier().config();
      facts.classes = config.num_classes;
      facts.channels = config.transform.channels;
      facts.height = config.transform.height;
      facts.width = config.transform.width;
    }
    write_sized(facts, info, "info");
  });
}

wick_status wick_model_save(wick_model* model, const char* folder) {
  return call([&] { Turn(model)->save(given(folder, "folder")); });
}

void wick_model_free(wick_model* model) { delete model; }

wick_status wick_adapter_add(wick_model* model, const char* name, const wick_adapter_options* options) {
  return call([&] {
    const Turn turn(model);
    const wick_adapter_options own = read_sized(options);
    nn::LoraConfig config{.r = or_default(own.rank, 8), .lora_dropout = own.dropout};
    config.lora_alpha = or_default(own.alpha, 2 * static_cast<double>(config.r));
    train::set_targets(config, or_default(own.targets, "all-linear"));
    train::check_targets("targets", config, turn->network());
    turn->adapters().add(given(name, "name"), config);
  });
}

wick_status wick_adapter_load(wick_model* model, const char* name, const char* source) {
  return call([&] {
    const Turn turn(model);
    given(name, "name");
    // The entry is made first, so that nothing fails once the adapter is there.
    std::map<std::string, TrainingState> training{{name, TrainingState(std::string(given(source, "source")))}};
    if (turn->kind() == WICK_LANGUAGE_MODEL) {
      turn->language().load_adapter(name, source);
    } else {
      models::load_adapter(turn->adapters(), name, source);
    }
    turn->trainings().erase(training.begin()->first);
    turn->trainings().merge(training);
  });
}

wick_status wick_adapter_save(wick_model* model, const char* name, const char* folder) {
  return call([&] {
    const Turn turn(model);
    given(name, "name");
    given(folder, "folder");
    turn->adapters().config(name);  // an unknown name makes no folder
    if (gguf::is_path_for_file(folder)) return turn->language().save_adapter(name, folder);
    const auto write = [&](const std::string& staging) {
      if (turn->kind() == WICK_LANGUAGE_MODEL) {
        turn->language().save_adapter(name, staging);
      } else if (turn->kind() == WICK_TEXT_ENCODER) {
        turn->encoder().save_adapter(name, staging);
      } else {
        models::save_adapter(turn->adapters(), name, staging);
      }
      turn->trainings()[name].save(staging);
    };
    write_model_files(folder, write, {kTrainingFile});
  });
}

wick_status wick_adapter_activate(wick_model* model, const char* name) {
  return call([&] { Turn(model)->adapters().activate(given(name, "name")); });
}

wick_status wick_adapter_remove(wick_model* model, const char* name) {
  return call([&] {
    const Turn turn(model);
    const std::string removed = given(name, "name");
    turn->adapters().remove(removed);
    turn->trainings().erase(removed);
  });
}
