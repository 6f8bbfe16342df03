// A ViT, a frozen backbone and LoRA on convolutions, on a GPU.
#include "tests/gpu/gpu.h"
#include "tests/train/stripes.h"
#include "wick/models/image_classifier.h"
#include "wick/train/images.h"

namespace wick::test {
namespace {

using models::ImageClassifier;

TEST_CASE("image classifiers predict and are tuned on a GPU as on the CPU") {
  NEEDS_GPUS(1);
  const TempDir folder;
  const auto images = data::ImageDataset::from_folder(Stripes{4, 4}.write_folder(folder.path("data"), 1));
  const data::ImageTransform input{.channels = 1, .height = 4, .width = 4, .crop_mode = data::CropMode::kSquash};
  const Json vit = Json::parse(R"({"model_type": "vit", "hidden_size": 8, "intermediate_size": 8, "image_size": 4,
                                   "patch_size": 2, "num_hidden_layers": 1, "num_attention_heads": 2})");
  manual_seed(0);
  ImageClassifier({.architecture = "vit", .num_classes = 3, .transform = input, .fields = vit})
      .save(folder.path("vit"));
  ImageClassifier({.num_classes = 3, .transform = input}).save(folder.path("cnn"));

  const auto compare = [&](const std::string& base, const train::ImageOptions& how) {
    const auto probability = [&](Device device) {
      const TempDir out;
      train::ImageOptions options = how;
      options.model = folder.path(base);
      const train::Recipe recipe{.max_steps = 2, .optimizer = "sgd", .lr = 0.5};
      train::fit_images(images, images, {.out = out.path(), .recipe = recipe, .device = device}, options);
      return ImageClassifier::load(out.path(), device).predict(images.get(0).image)[0].probability;
    };
    CHECK(probability(kCUDA) == doctest::Approx(probability(kCPU)).epsilon(1e-4));
  };
  compare("vit", {.tune = "head"});
  compare("cnn", {.rank = 2, .targets = "features.0.conv"});
}

}  // namespace
}  // namespace wick::test
