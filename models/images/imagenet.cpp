// Takes ImageNet-1k's names from the id2label of a model that has them.
#include "models/images/imagenet.h"

#include "formats/folder.h"
#include "formats/hub/cache.h"
#include "formats/hub/settings.h"

namespace wick::models {
namespace {

constexpr const char* kNamedModel = "google/vit-base-patch16-224";
constexpr int64_t kClasses = 1000;

// The names never change, so once they are in the cache the Hub is not asked again.
std::string named_config(const hub::Repository& model) {
  const hub::Cache cache(hub::read_settings().cache, kNamedModel);
  const std::string commit = cache.commit_of("main");
  if (std::string path = path_in(cache.snapshot(commit), kConfigFile); !commit.empty() && hub::file_size(path))
    return path;
  if (model.is_local()) fail(kNamedModel, "its config is not in the cache, and a folder's model downloads nothing");
  // The model runs without the names, so they are not worth a pause.
  return hub::Repository(concat("hf://", kNamedModel), {.retry_wait = 0}).file(kConfigFile);
}

}  // namespace

bool is_for_imagenet(const Json& file) {
  if (!file.has("pretrained_cfg")) return false;
  const Json pretrained = file["pretrained_cfg"];
  const Json tag = pretrained["tag"];
  return tag.is(JsonKind::kString) && concat('_', tag.text(), '_').find("_in1k_") != std::string::npos &&
         file["num_classes"].value_or(pretrained["num_classes"]) == kClasses;
}

std::map<std::string, std::string> imagenet_descriptions(const hub::Repository& model) {
  try {
    std::map<std::string, std::string> names = Json::read(named_config(model))["id2label"].named_texts();
    for (int64_t index = 0; index < kClasses; ++index) {
      if (std::ssize(names) != kClasses || !names.contains(concat(index)))
        fail(kNamedModel, "its id2label is not ImageNet's");
    }
    return names;
  } catch (const Error& error) {
    if (model.options().on_note) model.options().on_note(concat("going on without ImageNet's names: ", error.what()));
    return {};
  }
}

}  // namespace wick::models
