// Checks an ImageClassifier's folder, its reading of timm's configs, and how it matches classes.
#include "wick/models/image_classifier.h"

#include "models/images/image_config.h"
#include "tests/support/check.h"
#include "tests/train/stripes.h"
#include "wick/wick.h"

namespace wick::test {
namespace {

using models::ImageClassifier;
using models::ImageClassifierConfig;
using Names = std::vector<std::string>;

// Whatever it sees, it gives the three classes the probabilities 0.2, 0.5 and 0.3.
ImageClassifier stubborn(const Names& classes) {
  ImageClassifier model({.num_classes = 3, .classes = classes, .transform = {.channels = 1, .height = 8, .width = 8}});
  const NamedTensors state = model.network().state_dict();
  state.at("fc.weight").zero_();
  state.at("fc.bias").copy_(log(tensor({0.2, 0.5, 0.3})));
  return model;
}

ImageClassifierConfig read_config(const std::string& text) {
  const TempDir folder;
  hub::Repository repository(folder.path());
  return models::read_image_config(Json::read(folder.write("config.json", text)), repository);
}

// With no weights, so that a config that is accepted gets as far as the first of them.
void load_config(const std::string& text) {
  const TempDir folder;
  folder.write("config.json", text);
  safetensors::save(folder.path("model.safetensors"), {});
  ImageClassifier::load(folder.path());
}

// A config of two classes, with more fields at its top and in its "pretrained_cfg".
std::string timm_config(const std::string& top, const std::string& pretrained = "") {
  return R"({"architecture": "resnet18", "num_classes": 2, )" + top + R"("pretrained_cfg": {)" + pretrained +
         R"("input_size": [3, 160, 128]}})";
}

TEST_CASE("a saved classifier loads with the same config and predictions") {
  manual_seed(0);
  const data::ImageTransform transform{
      3, 9, 12, 0.9, data::CropMode::kSquash, data::Interpolation::kBicubic, {0.1, 0.2, 0.3}, {0.25}};
  ImageClassifier model(
      {.num_classes = 2, .classes = {"n01", "Bär \"x\""}, .descriptions = {{"n01", "cat"}}, .transform = transform});
  model.network()(randn({4, 3, 9, 12}));  // moves the running statistics
  const TempDir folder;
  model.save(folder.path("new"));
  ImageClassifier loaded = ImageClassifier::load(folder.path("new"));
  CHECK(loaded.config().transform == transform);
  CHECK(loaded.config().classes == model.config().classes);
  CHECK_FALSE(loaded.network().is_training());

  const Tensor image = randint(256, {3, 20, 17}, kUInt8);
  const std::vector<models::ClassProbability> top = loaded.predict(image);
  REQUIRE(top.size() == 2);
  CHECK(top[0].probability == model.predict(image)[0].probability);
  CHECK(top[top[0].index].label == "cat");
  CHECK(model.network().is_training());
}

TEST_CASE("predict gives the likeliest classes first") {
  ImageClassifier model = stubborn({});
  const Tensor image = zeros({3, 5, 5}, kUInt8);
  const std::vector<models::ClassProbability> top = model.predict(image, 2);
  REQUIRE(top.size() == 2);
  CHECK(top[0].index == 1);
  CHECK(top[1].index == 2);
  CHECK(top[1].probability == doctest::Approx(0.3));
  CHECK(top[0].label.empty());
  model.rename_classes({"a", "b", "c"});
  CHECK(model.predict(image, 1)[0].label == "b");
  check_throws([&] { model.rename_classes({"a"}); }, "there are 1 names, but the model has 3 classes");
}

TEST_CASE("evaluate matches classes by name, and says when it cannot") {
  const TempDir folder;
  Stripes().write_class(folder.path("across"), 0, 1);
  Stripes().write_class(folder.path("down"), 1, 3);
  const auto named = data::ImageDataset::from_folder(folder.path());
  CHECK(stubborn({"down", "across", "other"}).evaluate(named).correct == 1);
  CHECK(stubborn({"other", "down", "across"}).evaluate(named).correct == 3);
  check_throws([&] { stubborn({"up", "down", "other"}).evaluate(named); }, "across");
  check_throws([&] { stubborn({}).evaluate(named); }, "the model has no class names");

  const TempDir idx;
  Stripes().write_idx(idx, "train", 3);  // the labels 0, 1, 0
  const data::ImageDataset numbered = *data::read_image_splits(idx.path()).train;
  CHECK(stubborn({}).evaluate(numbered).correct == 1);
  CHECK(stubborn({"1", "0", "10"}).evaluate(numbered).correct == 2);
  const models::Accuracy by_position = stubborn({"a", "b", "c"}).evaluate(numbered);
  CHECK(by_position.correct == 1);
  CHECK(by_position.notes.size() == 1);
}

TEST_CASE("timm's configs are read with timm's defaults, in the new layout and the old") {
  const ImageClassifierConfig config = read_config(timm_config(R"("global_pool": "avg", "label_names": null, )"));
  CHECK(config.classes.empty());
  CHECK(config.transform == data::ImageTransform{3,
                                                 160,
                                                 128,
                                                 0.875,
                                                 data::CropMode::kCenter,
                                                 data::Interpolation::kBicubic,
                                                 {0.485, 0.456, 0.406},
                                                 {0.229, 0.224, 0.225}});
  CHECK(read_config(timm_config("", R"("num_classes": 1000, )")).num_classes == 2);
  CHECK(read_config(timm_config(R"("label_names": {"1": "dog"}, )")).classes == Names{"0", "dog"});
  CHECK(read_config(timm_config(R"("model_args": {"in_chans": 3, "drop_rate": 0.1}, )")).transform.channels == 3);
  const ImageClassifierConfig old = read_config(
      R"({"architecture": "resnet50", "num_classes": 2, "input_size": [3, 8, 8], "crop_pct": 1, "labels": ["a", "b"]})");
  CHECK(old.transform.crop_pct == 1);
  CHECK(old.classes == Names{"a", "b"});
}

TEST_CASE("a timm config is accepted with any field that leaves the results alone") {
  for (const std::string argument :
       {R"("global_pool": "avg")", R"("global_pool": "fast")", R"("output_stride": 32)", R"("act_layer": "relu")",
        R"("aa_layer": null)", R"("avg_down": false)", R"("stem_type": "")", R"("channels": [64, 128, 256, 512])",
        R"("layers": [2, 2, 2, 2])", R"("drop_block_rate": 0.1)", R"("zero_init_last": false)",
        R"("scriptable": true)"}) {
    check_throws([&] { load_config(timm_config(R"("my_note": "x", "model_args": {)" + argument + "}, ")); },
                 "\"conv1.weight\" is missing");
  }
}

TEST_CASE("a config that wick cannot follow is an error that names the file and the cause") {
  const auto refused = [](const std::string& text, const std::string& part) {
    check_throws([&] { load_config(text); }, part);
    check_throws([&] { load_config(text); }, "config.json: ");
  };
  refused(R"({"architecture": "resnet18d"})",
          "the architecture \"resnet18d\" is not among those that classify images: resnet18, ");
  refused(R"({"model_type": "resnet", "depths": [2]})", "the architecture \"resnet\" is not among");
  refused(R"({"model_type": "image_classifier", "format_version": 2})", "comes from a newer wick");
  refused(R"({"architecture": "resnet18", "num_classes": 0})", "\"num_classes\" must be");
  refused(R"({"architecture": "resnet18", "num_classes": 2, "input_size": [8, 8]})", "[channels, height, width]");
  refused(R"({"architecture": "resnet18", "num_classes": 2, "input_size": [3, 8, 1e9]})", "\"input_size\" must be");
  refused(timm_config(R"("global_pool": "max", )"), R"("global_pool" = "max"; it has "avg")");
  refused(timm_config(R"("model_args": {"output_stride": 8}, )"), "\"output_stride\" = 8");
  refused(timm_config(R"("model_args": {"global_pool": "max"}, )"), R"("global_pool" = "max")");
  refused(timm_config(R"("model_args": {"act_layer": "gelu"}, )"), "act_layer");
  refused(timm_config(R"("model_args": {"aa_layer": "blur"}, )"), "aa_layer");
  refused(timm_config(R"("model_args": {"in_chans": 1}, )"), "in_chans");
  refused(timm_config(R"("label_names": ["a"], )"), "there are 1 names for 2 classes");
  refused(timm_config(R"("label_names": {"2": "a"}, )"), "the key \"2\", which is no class");
  refused(timm_config("", R"("crop_mode": "border", )"), "the crop_mode \"border\" is not supported");
  refused(timm_config("", R"("interpolation": "lanczos", )"), "\"lanczos\" is not supported");
  refused(timm_config("", R"("crop_pct": 1.2, )"), "crop_pct");
  refused(timm_config("", R"("mean": [0.5, "x"], )"), "\"mean\" must be made of numbers");
  refused(timm_config("", R"("std": [1, 0, 1], )"), "std");
}

TEST_CASE("weights that do not fit the config are an error that names their file") {
  const TempDir folder;
  const ImageClassifier model = stubborn({});
  const auto refused = [&](const std::string& name, const Tensor& values, const std::string& part) {
    model.save(folder.path());
    NamedTensors state = model.network().state_dict();
    state[name] = values;
    safetensors::save(folder.path("model.safetensors"), state);
    check_throws([&] { ImageClassifier::load(folder.path()); }, "model.safetensors: " + part);
  };
  refused("fc.weight", zeros({4, 1024}),
          "\"fc.weight\": it is float32 [4, 1024], but the config needs floats [3, 1024]");
  refused("extra", zeros(1), "\"extra\": the model that the config describes has no such weight");
  refused("features.0.bn.running_var", full(16, NAN), "\"features.0.bn.running_var\": it is not finite");
}

}  // namespace
}  // namespace wick::test
