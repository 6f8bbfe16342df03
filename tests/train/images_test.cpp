// Checks training on images: what is held out, what is learned, and that a broken run ends with the same bits.
#include "wick/train/images.h"

#include "tests/support/spare_memory.h"
#include "tests/support/thread_count.h"
#include "tests/train/stripes.h"
#include "tests/train/toy_task.h"
#include "train/image_defaults.h"
#include "wick/models/image_classifier.h"
#include "wick/random.h"

namespace wick::test {
namespace {

using data::ImageDataset;
using models::ImageClassifier;

ImageDataset stripes_in(const TempDir& folder, int count_of_each, const Stripes& stripes = {}) {
  return ImageDataset::from_folder(stripes.write_folder(folder.path(), count_of_each));
}

NamedTensors weights_in(const TempDir& out) { return safetensors::load(out.path("model.safetensors")).tensors; }

TEST_CASE("a small CNN learns stripes in float32 and in float16") {
  const TempDir folder;
  const TempDir unseen;
  const ImageDataset images = stripes_in(folder, 10);
  for (const DType precision : {kFloat32, kFloat16}) {
    const TempDir out;
    train::fit_images(images, {},
                      {.out = out.path(), .recipe = {.max_steps = 40, .batch_size = 6, .precision = precision}});
    ImageClassifier model = ImageClassifier::load(out.path());
    CHECK(model.config().classes == images.classes());
    CHECK(model.evaluate(stripes_in(unseen, 10, {.seed = 1})).correct == 20);
  }
}

TEST_CASE("a share of each class is held out, and never its last image") {
  const TempDir folder;
  Stripes().write_class(folder.path("many"), 0, 30);
  Stripes{.seed = 1}.write_class(folder.path("one"), 1, 1);
  Stripes().write_class(folder.path("two"), 1, 2);
  const ImageDataset images = ImageDataset::from_folder(folder.path());
  const train::TrainAndDev parts = train::hold_out(images, 0.1);
  CHECK(parts.dev.labels() == std::vector<int64_t>{0, 0, 0, 2});
  REQUIRE(parts.train.size() == 29);
  for (int64_t i = 0; i < parts.train.size(); ++i) {
    for (int64_t j = 0; j < parts.dev.size(); ++j) CHECK_FALSE(equal(parts.train.get(i).image, parts.dev.get(j).image));
  }
  CHECK(train::hold_out(images, 0.99).train.labels() == std::vector<int64_t>{0, 1, 2});
  check_throws([&] { train::hold_out(images.subset({0, 30}), 0.1); }, "no class has two images");
}

TEST_CASE("an image run resumes to the same files, with augmentation, with or without the cache") {
  const TempDir folder;
  const ImageDataset images = stripes_in(folder, 4, {.height = 24, .width = 30, .channels = 3});
  const train::ImageOptions options{.image_size = 12, .augment = "crop-flip", .holdout = 0.25};
  const train::Recipe recipe{.epochs = 2, .batch_size = 3, .precision = kBFloat16, .seed = 3};
  const TempDir straight;
  train::fit_images(images, {}, {.out = straight.path(), .recipe = recipe}, options);
  CHECK(weights_in(straight).at("features.0.bn.num_batches_tracked").item<int>() > 0);
  for (const int step : {1, 2, 3}) {
    const TempDir broken;
    train::fit_images(images, {}, stopping_at(step, {.out = broken.path(), .recipe = recipe}), options);
    train::fit_images(images, {}, {.out = broken.path(), .resume = true, .num_workers = step % 2},
                      {.cache_bytes = (step - 1) * 3000});
    CHECK(same_files(broken, straight));
  }

  const TempDir plain;
  train::fit_images(images, {}, {.out = plain.path(), .recipe = recipe},
                    {.image_size = 12, .augment = "none", .holdout = 0.25});
  CHECK_FALSE(equal(weights_in(plain).at("fc.weight"), weights_in(straight).at("fc.weight")));
  const train::FitOptions resume{.out = plain.path(), .resume = true};
  check_throws([&] { train::fit_images(images, {}, resume, options); }, "augment was none and is now crop-flip");
  check_throws([&] { train::fit_images(images.subset({0, 1, 4, 5}), {}, resume); }, "train_data was 8 images");
}

TEST_CASE("no batch size leaves batch norm with one value") {
  const TempDir folder;
  const ImageDataset dev = stripes_in(folder, 3, {.height = 1, .width = 1});
  const ImageDataset five = dev.subset({0, 1, 2, 3, 4});
  // The batch size, the batches in a step, the steps in an epoch, and the batches that have statistics of their own.
  for (const Shape& row :
       {Shape{2, 1, 2, 2}, Shape{4, 1, 1, 1}, Shape{9, 1, 1, 1}, Shape{2, 3, 1, 2}, Shape{1, 1, 5, 0}}) {
    const TempDir out;
    const train::Recipe recipe{.epochs = 1, .batch_size = row[0], .accumulate = row[1]};
    CHECK(train::fit_images(five, dev, {.out = out.path(), .recipe = recipe}).step == row[2]);
    CHECK(weights_in(out).at("features.0.bn.num_batches_tracked").item<int>() == row[3]);
  }
}

TEST_CASE("every damaged image is named before the first step") {
  const TempDir folder;
  const TempDir dev_folder;
  const ImageDataset images = stripes_in(folder, 3);
  const ImageDataset dev = stripes_in(dev_folder, 1);
  const TempDir out;
  const auto damage = [](const TempDir& in, const std::string& name) {
    return in.write(name, read_file(in.path(name)).substr(0, 60));
  };
  const auto fit = [&] { train::fit_images(images, dev, {.out = out.path()}); };
  check_throws(fit, damage(dev_folder, "down/0.png"));
  const std::string first = damage(folder, "across/1.png");
  check_throws(fit, damage(folder, "down/2.png"));
  check_throws(fit, "2 images cannot be read:\n  " + first);
  CHECK(out.names().empty());
  check_throws([&] { train::fit_images(images.subset({0, 2}), dev, {.out = out.path()}); }, "at least two classes");
}

TEST_CASE("a pretrained model keeps its weights and its preprocessing, and gets a new head") {
  const data::ImageTransform transform{.height = 10, .width = 10, .crop_pct = 0.9, .mean = {0.3}};
  const TempDir base;
  ImageClassifier({.num_classes = 7, .transform = transform}).save(base.path());
  const TempDir folder;
  const ImageDataset images = stripes_in(folder, 3);
  const TempDir out;
  train::fit_images(images, {}, {.out = out.path(), .recipe = {.epochs = 2, .max_steps = 1, .lr = 1e-6}},
                    {.model = base.path()});
  CHECK(ImageClassifier::load(out.path()).config().transform == transform);
  CHECK(weights_in(out).at("fc.weight").size(0) == 2);
  check_close(weights_in(out).at("features.2.conv.weight"), weights_in(base).at("features.2.conv.weight"));
  CHECK(train::fit_images(images, {}, {.out = out.path(), .recipe = {.max_steps = 2}, .resume = true}).step == 2);

  check_throws(
      [&] { train::fit_images(images, {}, {.out = base.path(), .overwrite = true}, {.model = base.path() + "/"}); },
      "the run starts from the model in this folder");
  CHECK(weights_in(base).at("fc.weight").size(0) == 7);
}

// A model with untrained weights, and images to tune it on.
struct Base {
  explicit Base(const models::ImageClassifierConfig& config) {
    manual_seed(0);
    ImageClassifier(config).save(model.path());
  }
  train::Progress fit(const train::FitOptions& options, train::ImageOptions how) const {
    how.model = model.path();
    return train::fit_images(images, {}, options, how);
  }
  // The names of the weights and statistics that differ from its own.
  std::vector<std::string> changed_in(const TempDir& out) const {
    const NamedTensors before = weights_in(model);
    std::vector<std::string> names;
    for (const auto& [name, values] : weights_in(out)) {
      if (!equal(values, before.at(name))) names.push_back(name);
    }
    return names;
  }

  TempDir model;
  TempDir folder;
  ImageDataset images = stripes_in(folder, 4);
};

const data::ImageTransform kGrey{.channels = 1, .height = 8, .width = 8, .crop_mode = data::CropMode::kSquash};
using Names = std::vector<std::string>;

TEST_CASE("a frozen backbone keeps every bit, whether or not its features are kept") {
  const Base base({.num_classes = 2, .transform = kGrey});
  const train::Recipe recipe{.max_steps = 40, .batch_size = 8, .lr = 0.05};
  const TempDir kept;
  const TempDir recomputed;
  CHECK(base.fit({.out = kept.path(), .recipe = recipe}, {.tune = "head"}).best_score == 1);
  base.fit({.out = recomputed.path(), .recipe = recipe}, {.cache_bytes = 0, .tune = "head"});
  CHECK(base.changed_in(kept) == Names{"fc.bias", "fc.weight"});
  CHECK(base.changed_in(recomputed) == Names{"fc.bias", "fc.weight"});
  check_close(weights_in(recomputed).at("fc.weight"), weights_in(kept).at("fc.weight"), 1e-3, 1e-3);
  CHECK(ImageClassifier::load(kept.path()).evaluate(base.images).correct == 8);

  const TempDir out;
  check_throws([&] { train::fit_images(base.images, {}, {.out = out.path()}, {.tune = "head"}); },
               "needs a pretrained");
  check_throws([&] { base.fit({.out = out.path()}, {.tune = "head", .rank = 2}); }, "are for --tune lora");
  check_throws([&] { base.fit({.out = out.path()}, {.targets = "query"}); }, "the model has no module \"query\"");
}

TEST_CASE("LoRA changes only its targets and the head, and each way of tuning resumes to the same files") {
  const Json vit = Json::parse(R"({"model_type": "vit", "hidden_size": 8, "intermediate_size": 8, "image_size": 8,
                                   "patch_size": 4, "num_hidden_layers": 1, "num_attention_heads": 2})");
  const auto changed_by = [](const Base& base, const train::ImageOptions& how) {
    const train::Recipe recipe{.epochs = 2, .batch_size = 4};
    const TempDir straight;
    const TempDir broken;
    base.fit({.out = straight.path(), .recipe = recipe}, how);
    base.fit(stopping_at(1, {.out = broken.path(), .recipe = recipe}), how);
    base.fit({.out = broken.path(), .resume = true}, {});
    CHECK(same_files(broken, straight));
    CHECK(ImageClassifier::load(straight.path()).config().classes == base.images.classes());
    return base.changed_in(straight);
  };
  const Base transformer({.architecture = "vit", .num_classes = 2, .transform = kGrey, .fields = vit});
  const std::string attention = "vit.encoder.layer.0.attention.attention.";
  CHECK(changed_by(transformer, {.tune = "lora"}) ==
        Names{"classifier.bias", "classifier.weight", attention + "query.weight", attention + "value.weight"});
  CHECK(changed_by(transformer, {.tune = "head"}) == Names{"classifier.bias", "classifier.weight"});
  CHECK(changed_by(transformer, {}).size() > 20);
  CHECK(changed_by(Base({.num_classes = 2, .transform = kGrey}), {.rank = 2, .targets = "1.conv"}) ==
        Names{"fc.bias", "fc.weight", "features.1.conv.weight"});
}

TEST_CASE("the backbone is frozen if the weights or the activations of training it do not fit") {
  const ThreadCount one(1);
  const Base base({.num_classes = 2, .transform = {.channels = 1, .height = 64, .width = 64}});
  const auto size = static_cast<int64_t>(std::filesystem::file_size(base.model.path("model.safetensors")));
  for (const int64_t limit : {size * 7 / 2, size * 9 / 2}) {
    const TempDir out;
    std::string notes;
    train::FitOptions options{.out = out.path(), .recipe = {.max_steps = 2}, .resume = true};
    options.on_note = [&](const std::string& note) { notes += note; };
    {
      const SpareMemory spare(limit);
      check_throws([&] { base.fit({.out = out.path(), .recipe = {.max_steps = 2}}, {.tune = "all"}); },
                   "out of memory");
      std::filesystem::remove(out.path("checkpoint.json"));
      base.fit(options, {});
    }
    CHECK(notes.find("the backbone is frozen") != std::string::npos);
    CHECK(base.changed_in(out) == Names{"fc.bias", "fc.weight"});
  }
}

TEST_CASE("a run that has learnt nothing replaces a model without a checkpoint only if that is no better") {
  const TempDir folder;
  const ImageDataset images = stripes_in(folder, 3);
  const TempDir out;
  const auto idle = [&] {
    train::fit_images(images, {}, {.out = out.path(), .recipe = {.max_steps = 2, .lr = 1e-9}, .overwrite = true});
  };
  const auto drop_checkpoint = [&] {
    for (const char* name : {"checkpoint.json", "checkpoint.safetensors"}) std::filesystem::remove(out.path(name));
  };
  idle();
  drop_checkpoint();
  idle();
  train::fit_images(images, {}, {.out = out.path(), .recipe = {.max_steps = 40}, .overwrite = true});
  drop_checkpoint();
  const std::string good = read_file(out.path("model.safetensors"));
  check_throws(idle, "has learnt nothing");
  CHECK(read_file(out.path("model.safetensors")) == good);

  ImageClassifier({.num_classes = 2, .classes = {"cat", "dog"}, .transform = kGrey}).save(out.path());
  check_throws(idle, "has learnt nothing");  // it may be good at its own classes
  out.write("model.safetensors", good.substr(0, good.size() / 2));
  CHECK_NOTHROW(idle());
}

// A network that wick does not ship.
struct Pixels : models::ImageNetwork {
  Pixels(const models::Scope& at, const models::Config& config) {
    const models::ImageShape shape = models::ImageShape::of(config);
    head = at.linear("fc", shape.height * shape.width, shape.num_classes);
  }
  Tensor features(const Tensor& images) override { return images.flatten(1); }
};

TEST_CASE("a user's own architecture is trained through its row, and is not taken for damaged without it") {
  const models::Architectures rows = {models::Architecture::of<Pixels>("pixels", "Pixels")};
  const TempDir base;
  const TempDir folder;
  const TempDir out;
  ImageClassifier({.architecture = "pixels", .num_classes = 5, .transform = kGrey}, rows).save(base.path());
  const ImageDataset images = stripes_in(folder, 3);
  train::fit_images(images, {}, {.out = out.path(), .recipe = {.max_steps = 4}},
                    {.model = base.path(), .architectures = rows});
  CHECK(ImageClassifier::load(out.path(), {}, rows).config().classes == images.classes());
  CHECK(any(weights_in(out).at("fc.weight") != 0).item<bool>());

  for (const char* name : {"checkpoint.json", "checkpoint.safetensors"}) std::filesystem::remove(out.path(name));
  const train::FitOptions idle{.out = out.path(), .recipe = {.max_steps = 2, .lr = 1e-9}, .overwrite = true};
  check_throws([&] { train::fit_images(images, {}, idle); }, "has learnt nothing");
}

TEST_CASE("the store of images takes a quarter of a small container") {
  const TempDir folder;
  const ImageDataset images = stripes_in(folder, 5);
  CHECK(train::ImageStore(images, {.short_side = 8, .cache_bytes = 1 << 30}).kept() == 10);
  CHECK(train::ImageStore(images, {.short_side = 8, .cache_bytes = 1 << 30, .memory = 4 * 3 * 64}).kept() == 3);
}

TEST_CASE("the images decide the size of the input") {
  const data::ImageTransform resnet;
  const auto input = [](const data::ImageTransform* base, const Stripes& stripes) {
    const TempDir folder;
    const train::ImageStore store(stripes_in(folder, 1, stripes), {.short_side = 16});
    const data::ImageTransform transform = train::choose_transform(base, {}, store);
    return Shape{transform.channels, transform.height, transform.width};
  };
  CHECK(input(nullptr, {28, 20, 1}) == Shape{1, 28, 20});
  CHECK(input(nullptr, {64, 256, 3}) == Shape{3, 32, 128});
  CHECK(input(&resnet, {28, 28, 1}) == Shape{3, 64, 64});
  CHECK(input(&resnet, {80, 96, 1}) == Shape{3, 96, 96});
  CHECK(input(&resnet, {100, 300, 1}) == Shape{3, 224, 224});
}

}  // namespace
}  // namespace wick::test
