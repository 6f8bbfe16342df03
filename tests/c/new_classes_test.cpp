// Giving an image classifier new classes through the C API, and training their head.
#include "tests/c/host.h"
#include "tests/train/stripes.h"

namespace wick::test {
namespace {

constexpr const char* kNames[] = {"level", "upright"};

TEST_CASE("a classifier learns new classes over a frozen backbone, and is saved with them") {
  const TempDir folder;
  tiny_classifier().save(folder.path("base"));
  Stripes{.height = 16, .width = 24, .channels = 3}.write_folder(folder.path(), 2);
  wick_model* made = nullptr;
  REQUIRE_OK(wick_model_load_with_classes(folder.path("base").c_str(), kNames, 2, nullptr, &made));
  const Owned model(made);

  wick_tensor* images[2] = {};
  REQUIRE_OK(wick_image_read_thumbnail(folder.path("across/0.png").c_str(), 8, &images[0]));
  REQUIRE_OK(wick_image_read_thumbnail(folder.path("down/0.png").c_str(), 8, &images[1]));
  const Owned<wick_tensor> owners[] = {Owned(images[0]), Owned(images[1])};
  CHECK(values_of(images[0]).sizes() == Shape{3, 8, 12});
  const int64_t classes[] = {0, 1};
  const wick_trainer_options options{.size = sizeof options, .lr = 0.05};
  wick_trainer* handle = nullptr;
  REQUIRE_OK(wick_trainer_create(model, "", &options, &handle));
  const Owned trainer(handle);
  double loss = 0;
  REQUIRE_OK(wick_train_images(trainer, images, classes, 2, &loss));
  CHECK(loss == doctest::Approx(std::log(2)));

  REQUIRE_OK(wick_adapter_add(model, "a", nullptr));
  CHECK_FAILS(wick_train_images(trainer, images, classes, 2, nullptr), WICK_FAILED, "has no adapters");
  REQUIRE_OK(wick_adapter_remove(model, "a"));
  for (int step = 0; step < 40; ++step) REQUIRE_OK(wick_train_images(trainer, images, classes, 2, &loss));
  CHECK(loss < 0.3);

  REQUIRE_OK(wick_model_save(model, folder.path("new").c_str()));
  const auto saved = open(folder.path("new"));
  for (int i = 0; i < 2; ++i) {
    wick_class top;
    REQUIRE_OK(wick_classify(saved, images[i], 1, &top));
    CHECK(std::string(top.label) == kNames[i]);
  }
  const NamedTensors after = safetensors::load(folder.path("new/model.safetensors")).tensors;
  for (const auto& [name, values] : tiny_classifier().network().state_dict())
    CHECK((name.starts_with("fc.") || equal(after.at(name), values)));
}

TEST_CASE("new classes need a classifier, and two names or more") {
  const TempDir folder;
  tiny_inflector().save(folder.path());
  wick_model* model = nullptr;
  const char* source = folder.path().c_str();
  CHECK_FAILS(wick_model_load_with_classes(source, kNames, 2, nullptr, &model), WICK_FAILED, "classify images");
  CHECK_FAILS(wick_model_load_with_classes(source, kNames, 1, nullptr, &model), WICK_MISUSE, "at least 2");
  CHECK_FAILS(wick_model_load_with_classes(source, nullptr, 2, nullptr, &model), WICK_MISUSE, "names is null");
  wick_trainer* trainer = nullptr;
  CHECK_FAILS(wick_trainer_create(open(folder.path()), "", nullptr, &trainer), WICK_FAILED, "there is no adapter");
}

}  // namespace
}  // namespace wick::test
